#include <ml/core/env/market_env.hpp>

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/shared_upload.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

#include "core/env/market_kernel.hpp"

namespace ml {
namespace {

// Pooling finds signals that barely pay their costs. Under the usual risk aversion the smallest of
// an agent's positions is too large for them, and it often stays flat.
constexpr float kPooledAversionShare = 0.125F;

constexpr double kCostRamp = 0.4;

bool follows_regression(const Panel& panel) {
  const std::optional<SignalFit>& signal = panel.fit().signal;
  return panel.fit().pooled > 0 && signal && signal->is_found();
}

template <class Struct>
at::Tensor pack_structs(const std::vector<Struct>& all, Device device) {
  const at::Tensor packed = allocate_structs<Struct>(std::ssize(all), at::kCPU);
  std::ranges::copy(all, structs_in<Struct>(packed));
  return packed.to(device);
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
          "that an agent finds a signal before it learns not to trade. `auto` is 0.4, and 0 on a "
          "portfolio in which features.select found one. No reported figure is affected.")
      .between(0, 1);
  set.add(
         "env.shrinkage", options.shrinkage,
         "On a portfolio in which features.select found a signal, this share of each return in the "
         "reward is the regression's forecast of it. No reported figure is affected.")
      .between(0, 1);
}

Result<std::shared_ptr<MarketEnv>> MarketEnv::create(const Panel& panel, Span span,
                                                     const MarketEnvOptions& options,
                                                     Device device) {
  ML_RETURN_IF_ERROR(validate(options));
  ML_RETURN_IF_ERROR(check_span(span, panel.size()));
  const std::int64_t bars = panel.count_bars(span);
  if (bars <= panel.instruments()) {
    return error(ErrorKind::kData,
                 "the span must hold at least 2 bars of some instrument after its warm-up");
  }
  if (options.count < 1 || options.count > kMaxEnvironments) {
    return error(ErrorKind::kConfiguration, "the number of environments must be from 1 to ",
                 kMaxEnvironments, ", not ", options.count);
  }
  if (bars > std::numeric_limits<int>::max()) {
    return error(ErrorKind::kData, "an environment takes at most ", std::numeric_limits<int>::max(),
                 " bars, not ", bars);
  }
  return guarded([&]() -> Result<std::shared_ptr<MarketEnv>> {
    return std::shared_ptr<MarketEnv>(new MarketEnv(panel, span, options, device));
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

MemoryBudget MarketEnv::budget_after(MemoryBudget budget, std::int64_t bars, int observation_size,
                                     bool pooled) {
  budget.taken.add(kTrainingBarsPart,
                   bars * (kBytesOf<MarketBar<float>> + (kBytesOf<float> * observation_size) +
                           (pooled ? kBytesOf<Hedge> : 0)),
                   "the number of bars");
  budget.environment_parts.emplace_back([](std::int64_t count) {
    return count * (kBytesOf<MarketEpisode> + kBytesOf<std::int64_t> + kBytesOf<float>);
  });
  return budget;
}

MarketEnv::MarketEnv(const Panel& panel, Span span, const MarketEnvOptions& options, Device device)
    : Environment(spec_of(panel.market(), options), device),
      rules_(panel.market().rules<float>()),
      seed_(options.seed),
      episode_bars_(options.episode_bars),
      ramp_steps_(
          static_cast<float>(options.cost_ramp.value_or(follows_regression(panel) ? 0 : kCostRamp) *
                             static_cast<double>(options.planned_steps) / options.count)),

      episodes_(allocate_structs<MarketEpisode>(options.count, device)),
      steps_(at::zeros({options.count}, at::device(device).dtype(at::kLong))) {
  load_bars(panel, span, options.shrinkage);
  separate_earned_from_reward();
  launch_kernel(/*resetting=*/true);
}

void MarketEnv::load_bars(const Panel& panel, Span span, double shrinkage) {
  const std::int64_t count = panel.count_bars(span);
  const at::Tensor bars = allocate_structs<MarketBar<float>>(count, at::kCPU);
  const at::Tensor observations = at::empty({count, panel.observation_size()}, at::kFloat);
  auto* row = observations.data_ptr<float>();
  std::vector<MarketSegment> segments;
  int first_bar = 0;
  for (int at = 0; at < panel.instruments(); ++at) {
    const Market& market = panel.market(at);
    const Span own = panel.bars_of(at, span);
    const auto size = static_cast<int>(own.size());
    std::ranges::transform(own.of(market.columns()), structs_in<MarketBar<float>>(bars) + first_bar,
                           &MarketBar<double>::as<float>);
    row = market.write_observations(own, row);
    if (size >= 2) {
      const int length = std::min(episode_bars_, size - 1);
      segments.push_back({market.rules<float>(), first_bar, length, start_count_});
      start_count_ += size - length;
    }
    first_bar += size;
  }
  bars_ = shared_upload(bars, device());
  observations_ = shared_upload(observations, device());
  if (panel.instruments() == 1 && panel.fit().pooled == 0) {
    episode_bars_ = segments.front().episode_bars;
    return;
  }
  if (follows_regression(panel) && !panel.options().reward.risk_aversion) {
    for (MarketSegment& segment : segments)
      segment.rules.risk_aversion =
          std::max(segment.rules.risk_aversion * kPooledAversionShare, 1.0F);
  }
  segments_ = pack_structs(segments, device());
  hedges_ = shared_upload(pack_structs(hedges_of(panel, span, shrinkage), at::kCPU), device());
}

void MarketEnv::reset() { launch_kernel(/*resetting=*/true); }

void MarketEnv::reset_with(std::uint64_t seed) {
  seed_ = seed;
  reset();
}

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
  const bool is_pooled = segments_.defined();
  return {.rules = rules_,
          .starts = Random(seed_, Stream::kEpisodeStart),
          .queue = Random(seed_, Stream::kQueue),
          .count = spec().count,
          .width = spec().observation_size,
          .start_count = start_count_,
          .episode_bars = episode_bars_,
          .ramp_steps = ramp_steps_,
          .routed = spec().branches.size() == 1,
          .resetting = resetting,
          .segment_count =
              is_pooled ? static_cast<int>(segments_.numel() / kBytesOf<MarketSegment>) : 0,
          .segments = is_pooled ? structs_in<MarketSegment>(segments_) : nullptr,
          .hedges = is_pooled ? structs_in<Hedge>(hedges_) : nullptr,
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
