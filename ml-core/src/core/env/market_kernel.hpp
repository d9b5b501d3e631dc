#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/account_features.hpp>
#include <ml/base/market/features/features.hpp>
#include <ml/base/market/signal/detail/hedges.hpp>
#include <ml/base/market/step.hpp>
#include <ml/base/random.hpp>
#include <ml/core/device/workgroup.hpp>
#include <ml/core/tensor/detail/operand.hpp>

namespace ml {

// All that one environment carries from step to step. A saved state holds its bytes.
struct alignas(16) MarketEpisode {
  AccountState<float> account;
  PositionState<float> position;
  DifferentialSharpe<float> sharpe;
  int bar = 0;  // at whose close the next action is taken
  int last_bar = 0;
  std::uint32_t number = 0;  // of episodes before this one
  int segment = 0;           // where instruments are pooled
  int padding = 0;           // named, so that no stray bytes are saved
};

// One of several instruments, whose bars lie one after another.
struct alignas(16) MarketSegment {
  Rules<float> rules;
  int first_bar = 0;
  int episode_bars = 0;
  int first_start = 0;  // the number of bars in earlier segments at which an episode can start
};

// Steps or resets a batch of market environments. A warp takes kEnvironments of them: its groups
// copy the features of the bars that they reach, and then one thread for each runs the step.
struct MarketKernel {
  static constexpr int kThreads = 32;
  static constexpr int kLanes = 4;
  static constexpr int kEnvironments = 8;

  Rules<float> rules;
  Random starts;
  Random queue;
  int count;
  int width;        // of an observation
  int start_count;  // the bars at which an episode can start
  int episode_bars;
  float ramp_steps;  // until the reward holds all costs
  bool routed;       // an action is an exposure alone
  bool resetting;

  // Where instruments are pooled, these take the place of `rules` and `episode_bars`. One
  // instrument has none, and keeps its rules in a GPU's constant memory.
  int segment_count;
  const MarketSegment* segments;
  const Hedge* hedges;  // [bars]

  const MarketBar<float>* bars;
  const float* features;    // [bars, width]
  MarketEpisode* episodes;  // [count]
  std::int64_t* steps;      // [count]

  // As in EnvBuffers.
  const int* action;
  float* observation;
  std::uint8_t* mask;
  std::uint8_t* regime;
  float* reward;
  float* earned;
  std::uint8_t* terminated;
  std::uint8_t* truncated;
  float* final_observation;
  std::uint8_t* final_mask;
  std::uint8_t* final_regime;

  static int scratch_floats() { return 0; }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* /*scratch*/) const {
    const int first = item * kEnvironments;
    const int size = count - first < kEnvironments ? count - first : kEnvironments;
    if (!resetting) return step_all(workgroup, first, size);
    for (const int i : workgroup.each(size))
      segment_count > 0 ? reset<true>(first + i) : reset<false>(first + i);
  }

  // Of up to kEnvironments.
  template <class Workgroup>
  ML_HOST_DEVICE void step_all(Workgroup workgroup, int first, int size) const {
    for (const int i : workgroup.each_subgroup(size)) copy_next_features(workgroup, first + i);
    workgroup.sync();
    for (const int i : workgroup.each(size))
      segment_count > 0 ? step<true>(first + i) : step<false>(first + i);
  }

 private:
  // The part of a state that depends on the account.
  struct View {
    std::array<float, kAccountFeatures> features{};
    ActionMask mask;
  };

  template <bool kPooled>
  ML_HOST_DEVICE const Rules<float>& rules_for(const MarketEpisode& episode) const {
    if constexpr (kPooled) return segments[episode.segment].rules;
    return rules;
  }

  template <bool kPooled>
  ML_HOST_DEVICE void reset(int env) const {
    const int bar = start_episode<kPooled>(env, 0);
    copy_features(bar, env, final_observation);
    steps[env] = 0;
    reward[env] = earned[env] = 0;
    terminated[env] = 0;
    truncated[env] = 0;
    final_regime[env] = regime[env];
    show(view_of(rules_for<kPooled>(episodes[env]), episodes[env], bars[bar]), env,
         final_observation, final_mask);
  }

  template <bool kPooled>
  ML_HOST_DEVICE void step(int env) const {
    MarketEpisode episode = episodes[env];
    const Rules<float>& own = rules_for<kPooled>(episode);
    const float held = episode.position.units;
    const std::int64_t taken = steps[env];
    const float equity = episode.account.equity;
    const MarketBar<float> now = bars[episode.bar];
    const MarketBar<float> next = bars[++episode.bar];
    const int* chosen = action + (env * (routed ? 1 : std::int64_t{3}));
    const StepResult<float> result =
        step_market(order_for(chosen, own, episode, now), own, episode.account, episode.position,
                    now, next, BarFills<float>{queue_draw(queue, env, next.time_ns)});
    const float gained = reward_for(result.change, own, episode.sharpe);
    const bool out_of_time = episode.bar == episode.last_bar;
    const View view = view_of(own, episode, next);
    steps[env] = taken + 1;
    earned[env] = gained;
    const float refunded = refund(result.profit, own, equity, static_cast<float>(taken));
    if constexpr (kPooled) {
      const Hedge hedge = hedges[episode.bar];
      const float left_out = (held * hedge.gap) + ((held + result.fill.units) * hedge.body);
      reward[env] =
          gained + (refunded - as_reward(left_out * now.price * own.multiplier, own, equity));
    } else {
      reward[env] = gained + refunded;
    }
    terminated[env] = result.ruined ? 1 : 0;
    truncated[env] = out_of_time && !result.ruined ? 1 : 0;
    final_regime[env] = static_cast<std::uint8_t>(next.regime);
    show(view, env, final_observation, final_mask);
    if (result.ruined || out_of_time) {
      start_episode<kPooled>(env, episode.number + 1);
      return;
    }

    episodes[env] = episode;
    regime[env] = static_cast<std::uint8_t>(next.regime);
    show(view, env, observation, mask);
  }

  ML_HOST_DEVICE Order<float> order_for(const int* chosen, const Rules<float>& own,
                                        const MarketEpisode& episode,
                                        const MarketBar<float>& now) const {
    const FactoredAction wanted =
        routed ? FactoredAction{static_cast<Exposure>(chosen[0])}
               : FactoredAction::from_branches(chosen[0], chosen[1], chosen[2]);
    const ActionMask allowed = legal_actions(own, episode.account, now);
    const auto exposure = share_of<float>(allowed.nearest_legal(wanted).exposure);
    const OrderStyle style = routed ? route(exposure, own, episode.account, episode.position, now)
                                    : OrderStyle{wanted.order, wanted.urgency};
    return {units_to_order(exposure, own, episode.account, episode.position, now),
            allowed.market_only ? OrderType::kMarket : style.order, style.urgency};
  }

  ML_HOST_DEVICE static float as_reward(float money, const Rules<float>& own, float equity) {
    const float unit = own.reward_kind == RewardKind::kLogReturn ? 1 : own.invested_deviation;
    return own.reward_scale * money / (equity * unit);
  }

  // The part of a step's costs that the reward does not hold yet.
  ML_HOST_DEVICE float refund(const Profit<float>& profit, const Rules<float>& own, float equity,
                              float taken) const {
    if (taken >= ramp_steps) return 0;
    const float costs = profit.fees + profit.spread + profit.impact;
    return (1 - (taken / ramp_steps)) * as_reward(costs, own, equity);
  }

  ML_HOST_DEVICE int segment_with(int start) const {
    int low = 0;
    for (int high = segment_count; high - low > 1;) {
      const int middle = (low + high) / 2;
      (segments[middle].first_start <= start ? low : high) = middle;
    }
    return low;
  }

  // Returns its first bar.
  template <bool kPooled>
  ML_HOST_DEVICE int start_episode(int env, std::uint32_t number) const {
    MarketEpisode episode{.bar = static_cast<int>(starts.below(start_count, number, env)),
                          .number = number};

    if constexpr (kPooled) {
      episode.segment = segment_with(episode.bar);
      const MarketSegment& segment = segments[episode.segment];
      episode.bar += segment.first_bar - segment.first_start;
    }
    const Rules<float>& own = rules_for<kPooled>(episode);
    const int bar = episode.bar;
    const MarketBar<float> now = bars[bar];
    episode.account = AccountState<float>::with_equity(own.first_equity);
    episode.sharpe = DifferentialSharpe<float>::fresh(own);
    episode.last_bar = bar + (kPooled ? segments[episode.segment].episode_bars : episode_bars);
    episodes[env] = episode;
    regime[env] = static_cast<std::uint8_t>(now.regime);
    copy_features(bar, env, observation);
    show(view_of(own, episode, now), env, observation, mask);
    return bar;
  }

  ML_HOST_DEVICE static View view_of(const Rules<float>& own, const MarketEpisode& episode,
                                     const MarketBar<float>& now) {
    View view{.mask = legal_actions(own, episode.account, now)};
    write_account_features(own, episode.account, episode.position, now, view.features.data());
    return view;
  }

  ML_HOST_DEVICE void show(const View& view, std::int64_t env, float* observations,
                           std::uint8_t* masks) const {
    float* place = observations + (env * width) + kMarketFeatures;
    for (int i = 0; i < kAccountFeatures; ++i) place[i] = view.features[i];
    if (routed) {
      view.mask.write_exposures(masks + (env * kExposures));
    } else {
      view.mask.write(masks + (env * kMaskSize));
    }
  }

  // A row's width is a multiple of 4. show() then writes the account's features over their places.
  template <class Number>
  ML_HOST_DEVICE auto* quads_of(Number* rows, std::int64_t row) const {
    using Four = std::conditional_t<std::is_const_v<Number>, const Quad<float>, Quad<float>>;
    return reinterpret_cast<Four*>(rows + (row * width));
  }

  ML_HOST_DEVICE void copy_features(int bar, int env, float* observations) const {
    ML_UNROLL(1)
    for (int i = 0; i < width / 4; ++i) quads_of(observations, env)[i] = quads_of(features, bar)[i];
  }

  // Takes one group. Each lane has several loads in flight.
  template <class Workgroup>
  ML_HOST_DEVICE void copy_next_features(Workgroup workgroup, int env) const {
    constexpr int kAtOnce = 3;
    const int last = (width / 4) - 1;
    const Quad<float>* from = quads_of(features, episodes[env].bar + 1);
    for (const int lane : workgroup.each_lane((last / kAtOnce) + 1)) {
      const auto place = [&](int i) { return std::min((lane * kAtOnce) + i, last); };
      std::array<Quad<float>, kAtOnce> quads{};
      for (int i = 0; i < kAtOnce; ++i) quads[i] = from[place(i)];
      for (int i = 0; i < kAtOnce; ++i) {
        quads_of(observation, env)[place(i)] = quads_of(final_observation, env)[place(i)] =
            quads[i];
      }
    }
  }
};

}  // namespace ml
