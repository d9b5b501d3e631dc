#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/account_features.hpp>
#include <ml/base/market/features/features.hpp>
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
  std::int64_t padding = 0;  // named, so that no stray bytes are saved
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
  int width;  // of an observation
  int bar_count;
  int episode_bars;  // less than bar_count
  float ramp_steps;  // until the reward holds all costs
  bool routed;       // an action is an exposure alone
  bool resetting;

  const MarketBar<float>* bars;  // [bar_count]
  const float* features;         // [bar_count, width]
  MarketEpisode* episodes;       // [count]
  std::int64_t* steps;           // [count]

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
    for (const int i : workgroup.each(size)) reset(first + i);
  }

  // Of up to kEnvironments.
  template <class Workgroup>
  ML_HOST_DEVICE void step_all(Workgroup workgroup, int first, int size) const {
    for (const int i : workgroup.each_subgroup(size)) copy_next_features(workgroup, first + i);
    workgroup.sync();
    for (const int i : workgroup.each(size)) step(first + i);
  }

 private:
  // The part of a state that depends on the account.
  struct View {
    std::array<float, kAccountFeatures> features{};
    ActionMask mask;
  };

  ML_HOST_DEVICE void reset(int env) const {
    const int bar = start_episode(env, 0);
    copy_features(bar, env, final_observation);
    steps[env] = 0;
    reward[env] = earned[env] = 0;
    terminated[env] = 0;
    truncated[env] = 0;
    final_regime[env] = regime[env];
    show(view_of(episodes[env], bars[bar]), env, final_observation, final_mask);
  }

  ML_HOST_DEVICE void step(int env) const {
    MarketEpisode episode = episodes[env];
    const std::int64_t taken = steps[env];
    const float equity = episode.account.equity;
    const MarketBar<float> now = bars[episode.bar];
    const MarketBar<float> next = bars[++episode.bar];
    const int* chosen = action + (env * (routed ? 1 : std::int64_t{3}));
    const StepResult<float> result =
        step_market(order_for(chosen, episode, now), rules, episode.account, episode.position, now,
                    next, BarFills<float>{queue_draw(queue, env, next.time_ns)});
    const float gained = reward_for(result.change, rules, episode.sharpe);
    const bool out_of_time = episode.bar == episode.last_bar;
    const View view = view_of(episode, next);
    steps[env] = taken + 1;
    earned[env] = gained;
    reward[env] = gained + refund(result.profit, equity, static_cast<float>(taken));
    terminated[env] = result.ruined ? 1 : 0;
    truncated[env] = out_of_time && !result.ruined ? 1 : 0;
    final_regime[env] = static_cast<std::uint8_t>(next.regime);
    show(view, env, final_observation, final_mask);
    if (result.ruined || out_of_time) {
      start_episode(env, episode.number + 1);
      return;
    }

    episodes[env] = episode;
    regime[env] = static_cast<std::uint8_t>(next.regime);
    show(view, env, observation, mask);
  }

  ML_HOST_DEVICE Order<float> order_for(const int* chosen, const MarketEpisode& episode,
                                        const MarketBar<float>& now) const {
    const FactoredAction wanted =
        routed ? FactoredAction{static_cast<Exposure>(chosen[0])}
               : FactoredAction::from_branches(chosen[0], chosen[1], chosen[2]);
    const ActionMask allowed = legal_actions(rules, episode.account, now);
    const auto exposure = share_of<float>(allowed.nearest_legal(wanted).exposure);
    const OrderStyle style = routed ? route(exposure, rules, episode.account, episode.position, now)
                                    : OrderStyle{wanted.order, wanted.urgency};
    return {units_to_order(exposure, rules, episode.account, episode.position, now),
            allowed.market_only ? OrderType::kMarket : style.order, style.urgency};
  }

  // The part of a step's costs that the reward does not hold yet.
  ML_HOST_DEVICE float refund(const Profit<float>& profit, float equity, float taken) const {
    if (taken >= ramp_steps) return 0;
    const float unit = rules.reward_kind == RewardKind::kLogReturn ? 1 : rules.invested_deviation;
    const float costs = profit.fees + profit.spread + profit.impact;
    return (1 - (taken / ramp_steps)) * rules.reward_scale * costs / (equity * unit);
  }

  // Returns its first bar.
  ML_HOST_DEVICE int start_episode(int env, std::uint32_t number) const {
    const auto bar = static_cast<int>(starts.below(bar_count - episode_bars, number, env));
    const MarketBar<float> now = bars[bar];
    const MarketEpisode episode{.account = AccountState<float>::with_equity(rules.first_equity),
                                .sharpe = DifferentialSharpe<float>::fresh(rules),
                                .bar = bar,
                                .last_bar = bar + episode_bars,
                                .number = number};
    episodes[env] = episode;
    regime[env] = static_cast<std::uint8_t>(now.regime);
    copy_features(bar, env, observation);
    show(view_of(episode, now), env, observation, mask);
    return bar;
  }

  ML_HOST_DEVICE View view_of(const MarketEpisode& episode, const MarketBar<float>& now) const {
    View view{.mask = legal_actions(rules, episode.account, now)};
    write_account_features(rules, episode.account, episode.position, now, view.features.data());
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
