#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <ATen/core/Tensor.h>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/status.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/memory/estimate.hpp>

namespace ml {

class OptionSet;
struct MarketKernel;

struct MarketEnvOptions {
  int count = 256;
  int episode_bars = 512;  // fewer where the span is shorter
  std::uint64_t seed = 0;
  bool router = false;  // the one branch is the exposure, and the router places the orders

  // Over this share of the planned steps, summed over environments, the costs of trading in
  // `reward` rise from nothing to their real size. `earned` always holds the real ones.
  // It is 0.4 if empty, and 0 on a panel in which screening has found a signal.
  std::optional<double> cost_ramp;
  std::int64_t planned_steps = 0;
  double shrinkage = 0.9;  // on a panel; see Hedge
};

// The count, the seed and the planned steps are not declared: they belong to whoever trains.
void declare(OptionSet& set, MarketEnvOptions& options);

// Accounts that trade one span of a market in fp32, each from a random bar on. Ruin terminates an
// episode, and its length truncates it. An action that is not legal becomes the nearest that is.
//
// On a panel each episode trades one instrument, and `reward` leaves out the move that all share.
class MarketEnv final : public Environment {
 public:
  // Copies what it needs of the market to the device, and nothing from outside `span`.
  static Result<std::shared_ptr<MarketEnv>> create(const Panel& panel, Span span,
                                                   const MarketEnvOptions& options, Device device);

  // With the default account and costs, fitted on and trading all the bars after the warm-up.
  static Result<std::shared_ptr<MarketEnv>> create(Bars bars, const MarketEnvOptions& options,
                                                   Device device);

  // To plan with, before there is a market: the shapes, and `budget` with what a span takes of it.
  static EnvSpec spec_for(int observation_size, const MarketEnvOptions& options);
  static MemoryBudget budget_after(MemoryBudget budget, std::int64_t bars, int observation_size,
                                   bool pooled = false);

  void reset() override;
  void step() override;

  // Starts again as one that was made with this seed.
  void reset_with(std::uint64_t seed);

 private:
  MarketEnv(const Panel& panel, Span span, const MarketEnvOptions& options, Device device);

  void load_bars(const Panel& panel, Span span, double shrinkage);
  void declare_hidden(State& state) override;
  void launch_kernel(bool resetting);

  friend class Rollout;  // which may run the kernel inside its own
  MarketKernel kernel(bool resetting) const;

  Rules<float> rules_;
  std::uint64_t seed_;
  int episode_bars_;
  int start_count_ = 0;
  float ramp_steps_;         // of one environment
  at::Tensor bars_;          // [bars, bytes of a MarketBar<float>]
  at::Tensor observations_;  // [bars, observation_size] float
  at::Tensor segments_;      // [instruments, bytes of a MarketSegment], where they are pooled
  at::Tensor hedges_;        // [bars, bytes of a Hedge], likewise
  at::Tensor episodes_;      // [count, bytes of a MarketEpisode]
  at::Tensor steps_;         // [count] int64
};

}  // namespace ml
