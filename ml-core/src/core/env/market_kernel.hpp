#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/base/market/features.hpp>
#include <ml/base/market/step.hpp>
#include <ml/base/random.hpp>

namespace ml {

// All that one environment carries from step to step.
struct alignas(16) MarketEpisode {
  Book<float> book;
  int bar = 0;  // at whose close the next action is taken
  int last_bar = 0;
  std::uint32_t number = 0;  // of episodes before this one
};

// Steps or resets a batch of market environments. A warp takes kEnvironments of them: one thread
// for each runs the step while their feature rows arrive, and then all threads write the rows out.
struct MarketKernel {
  static constexpr int kThreads = 32;
  static constexpr int kLanes = 8;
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

  // For each environment a row of features, the bar that it steps to, and the bar at which its
  // next episode starts. The bars are integers, kept bit for bit.
  int scratch_floats() const { return kEnvironments * (width + 2); }

  template <class Team>
  ML_HOST_DEVICE void operator()(Team team, int item, float* scratch) const {
    const int first = item * kEnvironments;
    const int size = count - first < kEnvironments ? count - first : kEnvironments;
    float* rows = scratch;
    float* reached = rows + (kEnvironments * width);
    float* restarted = reached + kEnvironments;

    for (const int i : team.each(size)) {
      reached[i] = std::bit_cast<float>(resetting ? reset(first + i) : episodes[first + i].bar + 1);
    }
    fetch_rows(team, size, reached, rows);
    for (const int i : team.each(size)) {
      restarted[i] = std::bit_cast<float>(resetting ? kNoBar : step(first + i));
    }
    write_rows(team, first, size, rows, final_observation);
    fetch_rows(team, size, restarted, rows);
    write_rows(team, first, size, rows, observation);
  }

 private:
  static constexpr int kNoBar = -1;

  // The part of a state that depends on the account.
  struct View {
    std::array<float, kBookFeatures> book{};
    ActionMask mask;
  };

  // Returns the bar at which the first episode starts.
  ML_HOST_DEVICE int reset(int env) const {
    const int bar = start_episode(env, 0);
    steps[env] = 0;
    reward[env] = earned[env] = 0;
    terminated[env] = 0;
    truncated[env] = 0;
    final_regime[env] = regime[env];
    show(view_of(Book<float>::fresh(rules), bars[bar]), env, final_observation, final_mask);
    return bar;
  }

  // Returns the bar at which a new episode starts, or kNoBar if this one goes on.
  ML_HOST_DEVICE int step(int env) const {
    MarketEpisode episode = episodes[env];
    const std::int64_t taken = steps[env];
    const float equity = episode.book.equity;
    const MarketBar<float> now = bars[episode.bar];
    const MarketBar<float> next = bars[++episode.bar];
    const int* chosen = action + (env * (routed ? 1 : std::int64_t{3}));
    const ActionMask allowed = legal_actions(rules, episode.book, now);
    const FactoredAction wanted =
        routed ? route(allowed.nearest_legal({static_cast<Exposure>(chosen[0])}).exposure, rules,
                       episode.book, now)
               : FactoredAction::from_branches(chosen[0], chosen[1], chosen[2]);
    const FactoredAction legal = allowed.nearest_legal(wanted);
    const StepResult<float> result =
        step_market(legal, rules, episode.book, now, next, queue_draw(queue, env, next.time_ns));

    const bool out_of_time = episode.bar == episode.last_bar;
    const View view = view_of(episode.book, next);
    steps[env] = taken + 1;
    earned[env] = result.reward;
    reward[env] = result.reward + refund(result.profit, equity, static_cast<float>(taken));
    terminated[env] = result.ruined ? 1 : 0;
    truncated[env] = out_of_time && !result.ruined ? 1 : 0;
    final_regime[env] = static_cast<std::uint8_t>(next.regime);
    show(view, env, final_observation, final_mask);
    if (result.ruined || out_of_time) return start_episode(env, episode.number + 1);

    episodes[env] = episode;
    regime[env] = static_cast<std::uint8_t>(next.regime);
    show(view, env, observation, mask);
    return kNoBar;
  }

  // The part of a step's costs that the reward does not hold yet.
  ML_HOST_DEVICE float refund(const Profit<float>& profit, float equity, float taken) const {
    if (taken >= ramp_steps) return 0;
    const float unit = rules.reward_kind == RewardKind::kLogReturn ? 1 : rules.invested_deviation;
    const float costs = profit.fees + profit.spread + profit.impact;
    return (1 - (taken / ramp_steps)) * rules.reward_scale * costs / (equity * unit);
  }

  ML_HOST_DEVICE int start_episode(int env, std::uint32_t number) const {
    const auto bar = static_cast<int>(starts.below(bar_count - episode_bars, number, env));
    const MarketBar<float> now = bars[bar];
    const Book<float> book = Book<float>::fresh(rules);
    episodes[env] = {book, bar, bar + episode_bars, number};
    regime[env] = static_cast<std::uint8_t>(now.regime);
    show(view_of(book, now), env, observation, mask);
    return bar;
  }

  ML_HOST_DEVICE View view_of(const Book<float>& book, const MarketBar<float>& now) const {
    View view{.mask = legal_actions(rules, book, now)};
    write_book_features(rules, book, now, view.book.data());
    return view;
  }

  ML_HOST_DEVICE void show(const View& view, std::int64_t env, float* observations,
                           std::uint8_t* masks) const {
    float* book = observations + (env * width) + kMarketFeatures;
    for (int i = 0; i < kBookFeatures; ++i) book[i] = view.book[i];
    if (routed) {
      view.mask.write_exposures(masks + (env * kExposures));
    } else {
      view.mask.write(masks + (env * kMaskSize));
    }
  }

  // Waits until `wanted` is written and `rows` are read, and starts to fetch the wanted rows.
  template <class Team>
  ML_HOST_DEVICE void fetch_rows(Team team, int size, const float* wanted, float* rows) const {
    team.sync();
    for (int i = 0; i < size; ++i) {
      const std::int64_t bar = std::bit_cast<int>(wanted[i]);
      if (bar != kNoBar) team.fetch(rows + (i * width), features + (bar * width), width);
    }
  }

  // Waits for the rows, and writes all of them but the book's features, which show() writes.
  template <class Team>
  ML_HOST_DEVICE void write_rows(Team team, std::int64_t first, int size, const float* rows,
                                 float* observations) const {
    team.sync();
    for (const int i : team.each_group(size)) {
      const float* from = rows + (i * width);
      float* to = observations + ((first + i) * width);
      for (const int column : team.each_lane(width)) {
        if (column < kMarketFeatures || column >= kMarketFeatures + kBookFeatures) {
          to[column] = from[column];
        }
      }
    }
  }
};

}  // namespace ml
