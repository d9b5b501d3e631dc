#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <ATen/core/Tensor.h>

#include <ml/base/market/data/regime.hpp>
#include <ml/base/random.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/optim/schedule.hpp>

namespace ml::dqn {

struct ReplayOptions {
  std::int64_t capacity = 0;  // rounded down to whole steps of all environments
  int batch = 0;
  int n_step = 1;
  float gamma = 0.99F;
  float alpha = 0.6F;               // 0 draws uniformly
  bool by_rank = false;             // a priority is rank^-alpha, and not error^alpha
  Schedule beta = {.first = 0.4F};  // over the batches drawn
  std::array<float, kRegimes> regime_weights = {1, 1, 1};
  std::uint64_t seed = 0;
};

// n-step transitions, in buffers that each draw overwrites.
struct Batch {
  at::Tensor state;        // [batch, observation_size]
  at::Tensor action;       // [batch, branches] int32
  at::Tensor reward;       // [batch] the discounted sum over the window
  at::Tensor discount;     // [batch] gamma to the window's length, or 0 where it terminated
  at::Tensor next_state;   // [batch, observation_size] at the window's end, before any reset
  at::Tensor next_mask;    // [batch, actions] uint8
  at::Tensor regime;       // [batch] uint8
  at::Tensor next_regime;  // [batch] uint8
  at::Tensor weight;       // [batch] the importance weight, at most 1, times the regime's
};

// Prioritized replay (Schaul et al., 2016) that lives on the device: a ring of steps of all
// environments. No call waits, so each can be captured in a graph. Copies share their contents.
//
// Priorities are integers in units of 2^-20, from one unit to 2^16. Their sums are therefore exact:
// they cannot drift or lose a small priority, and they do not depend on the order of the threads.
class Replay {
 public:
  static constexpr int kMaxCapacity = 1 << 26;  // so that kernels can index with 32 bits

  static Result<Replay> create(const EnvSpec& spec, const ReplayOptions& options, Device device);

  // Call one before each step of the environments, and one after it, with no draw in between.
  // A transition can be drawn once n_step steps cover it, and starts at the highest priority so
  // far, or by rank among the first.
  void record_choice(const EnvBuffers& env);
  void record_outcome(const EnvBuffers& env);

  // Fills batch() with one draw from each equal share of the total priority. While nothing can be
  // drawn, the weights are 0.
  void sample();
  const Batch& batch() const { return batch_; }

  // Gives the last batch its priorities, from [batch] unweighted errors. A transition
  // that was drawn more than once gets that of its last row.
  void reprioritize(const at::Tensor& errors);

  // By rank, reprioritize() places each error among those that this last sorted, so call it now and
  // then. It does not wait, but it takes temporary memory. Otherwise it does nothing.
  void rerank();

  // The sum of all priorities. Waits for the device.
  double total_priority() const;

  // Lists the last batch too.
  void declare(State& state) const;

 private:
  struct Storage;
  Replay(const EnvSpec& spec, const ReplayOptions& options, Device device);

  ReplayOptions options_;
  Batch batch_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace ml::dqn
