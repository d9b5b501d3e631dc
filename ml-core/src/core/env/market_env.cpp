#include <ml/core/env/market_env.hpp>

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

#include "core/env/market_kernel.hpp"

namespace ml {
namespace {

at::Tensor pack_bars(std::span<const MarketBar<double>> bars) {
  at::Tensor packed = allocate_structs<MarketBar<float>>(std::ssize(bars), at::kCPU);
  std::ranges::transform(bars, structs_in<MarketBar<float>>(packed), &MarketBar<double>::as<float>);
  return packed;
}

at::Tensor pack_observations(const Market& market, Span span) {
  at::Tensor packed = at::empty({span.size(), market.observation_size()}, at::kFloat);
  std::ranges::copy(market.observations(span), packed.data_ptr<float>());
  return packed;
}

EnvSpec spec_of(const Market& market, const MarketEnvOptions& options) {
  EnvSpec spec = MarketEnv::spec_for(market.observation_size(), options);
  spec.typical_reward = static_cast<float>(market.typical_reward());
  return spec;
}

}  // namespace

void declare(OptionSet& set, MarketEnvOptions& options) {
  set.add("env.episode_bars", options.episode_bars,
          "The steps in a training episode; fewer where the span is shorter.")
      .at_least(1);
  set.add("env.router", options.router,
          "The agent chooses the exposure alone, and the router its order type and urgency.");
  set.add("env.cost_ramp", options.cost_ramp,
          "Over this share of training the costs in the reward rise from 0 to their real size, so "
          "that an agent "
          "finds a signal before it learns not to trade. No reported figure is affected.")
      .between(0, 1);
}

Result<std::shared_ptr<MarketEnv>> MarketEnv::create(const Market& market, Span span,
                                                     const MarketEnvOptions& options,
                                                     Device device) {
  ML_RETURN_IF_ERROR(validate(options));
  ML_RETURN_IF_ERROR(check_span(span, market.size()));
  if (options.count < 1 || options.count > kMaxEnvironments) {
    return error(ErrorKind::kConfiguration, "the number of environments must be from 1 to ",
                 kMaxEnvironments, ", not ", options.count);
  }
  if (span.size() > std::numeric_limits<int>::max()) {
    return error(ErrorKind::kData, "an environment takes at most ", std::numeric_limits<int>::max(),
                 " bars, not ", span.size());
  }
  return guarded([&]() -> Result<std::shared_ptr<MarketEnv>> {
    return std::shared_ptr<MarketEnv>(new MarketEnv(market, span, options, device));
  });
}

Result<std::shared_ptr<MarketEnv>> MarketEnv::create(Bars bars, const MarketEnvOptions& options,
                                                     Device device) {
  ML_ASSIGN_OR_RETURN(const Span span, whole_span(std::ssize(bars)));
  ML_ASSIGN_OR_RETURN(const Market market, Market::create(std::move(bars), {}, span));
  return create(market, span, options, device);
}

EnvSpec MarketEnv::spec_for(int observation_size, const MarketEnvOptions& options) {
  return {.count = options.count,
          .observation_size = observation_size,
          .branches = {kActionBranches.begin(), kActionBranches.begin() + (options.router ? 1 : 3)},
          .has_regimes = true,
          .is_exogenous = options.router};
}

MemoryBudget MarketEnv::budget_after(MemoryBudget budget, std::int64_t bars, int observation_size) {
  budget.taken.add("the training bars",
                   bars * (kBytesOf<MarketBar<float>> + (kBytesOf<float> * observation_size)),
                   "the number of bars");
  budget.environment_parts.emplace_back([](std::int64_t count) {
    return count * (kBytesOf<MarketEpisode> + kBytesOf<std::int64_t> + kBytesOf<float>);
  });
  return budget;
}

MarketEnv::MarketEnv(const Market& market, Span span, const MarketEnvOptions& options,
                     Device device)
    : Environment(spec_of(market, options), device),
      rules_(market.rules<float>()),
      seed_(options.seed),
      episode_bars_(std::min(options.episode_bars, static_cast<int>(span.size()) - 1)),
      ramp_steps_(static_cast<float>(options.cost_ramp *
                                     static_cast<double>(options.planned_steps) / options.count)),
      bars_(pack_bars(span.of(market.columns())).to(device)),
      observations_(pack_observations(market, span).to(device)),
      episodes_(allocate_structs<MarketEpisode>(options.count, device)),
      steps_(at::zeros({options.count}, at::device(device).dtype(at::kLong))) {
  separate_earned_from_reward();
  launch_kernel(/*resetting=*/true);
}

void MarketEnv::reset() { launch_kernel(/*resetting=*/true); }

void MarketEnv::step() { launch_kernel(/*resetting=*/false); }

void MarketEnv::declare_hidden(State& state) {
  state.add("episodes", episodes_);
  state.add("steps", steps_);
}

void MarketEnv::launch_kernel(bool resetting) {
  launch(device(), ceil_div(spec().count, MarketKernel::kEnvironments), kernel(resetting));
}

MarketKernel MarketEnv::kernel(bool resetting) const {
  const EnvBuffers& io = buffers();
  return {.rules = rules_,
          .starts = Random(seed_, Stream::kEpisodeStart),
          .queue = Random(seed_, Stream::kQueue),
          .count = spec().count,
          .width = spec().observation_size,
          .bar_count = static_cast<int>(observations_.size(0)),
          .episode_bars = episode_bars_,
          .ramp_steps = ramp_steps_,
          .routed = spec().branches.size() == 1,
          .resetting = resetting,
          .bars = structs_in<MarketBar<float>>(bars_),
          .features = observations_.data_ptr<float>(),
          .episodes = structs_in<MarketEpisode>(episodes_),
          .steps = steps_.data_ptr<std::int64_t>(),
          .action = io.action.data_ptr<int>(),
          .observation = io.observation.data_ptr<float>(),
          .mask = io.mask.data_ptr<std::uint8_t>(),
          .regime = io.regime.data_ptr<std::uint8_t>(),
          .reward = io.reward.data_ptr<float>(),
          .earned = io.earned.data_ptr<float>(),
          .terminated = io.terminated.data_ptr<std::uint8_t>(),
          .truncated = io.truncated.data_ptr<std::uint8_t>(),
          .final_observation = io.final_observation.data_ptr<float>(),
          .final_mask = io.final_mask.data_ptr<std::uint8_t>(),
          .final_regime = io.final_regime.data_ptr<std::uint8_t>()};
}

}  // namespace ml
