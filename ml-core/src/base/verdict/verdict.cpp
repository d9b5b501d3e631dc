#include <ml/base/verdict/verdict.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <ml/base/detail/figures.hpp>
#include <ml/base/statistics/sharpe.hpp>

namespace ml {
namespace {

// The weakest of the tests. Each alone credits some way of holding a rising market: least squares
// that of holding more in calm stretches, and the mean exposure that of holding more in stormy ones
// where those rise faster. Several instruments must also beat a market of equal weights.
std::optional<Intercept> intercept_of(std::span<const double> returns,
                                      std::span<const double> market,
                                      std::span<const double> equal_weights,
                                      std::span<const double> exposures) {
  std::optional<Intercept> fitted = fit_intercept(returns, market);
  if (fitted && !std::ranges::equal(market, equal_weights)) {
    const std::optional<Intercept> other = fit_intercept(returns, equal_weights);
    if (!other || other->p_value > fitted->p_value) fitted = other;
  }
  if (!fitted) return std::nullopt;
  const std::optional<Intercept> timed = timing_intercept(returns, market, exposures);
  return timed && timed->p_value < fitted->p_value ? fitted : timed;
}

// What the tests of luck and of the market need of one track.
struct Evidence {
  std::optional<SharpeSample> sample;
  std::optional<Intercept> intercept;

  std::optional<double> dsr(std::int64_t looks) const {
    if (!sample) return std::nullopt;
    return deflated_sharpe(*sample, looks, 1 / static_cast<double>(sample->count - 1));
  }
  bool beats_luck(std::int64_t looks) const { return dsr(looks) >= 1 - kSignificance; }
  bool beats_market() const { return intercept && intercept->p_value <= kSignificance; }
};

Evidence evidence_of(const Track& track, std::span<const double> exposures,
                     std::span<const Period> periods) {
  // Without a trade, all that is left after interest is rounding.
  if (track.performance.trades == 0) return {};
  std::vector<double> excess(periods.size());
  std::vector<double> market(periods.size());
  std::vector<double> equal_weights(periods.size());
  for (std::size_t i = 0; i < periods.size(); ++i) {
    excess[i] = track.returns[i] - periods[i].cash_return;
    market[i] = periods[i].market_return - periods[i].cash_return;
    equal_weights[i] = periods[i].equal_weight_return - periods[i].cash_return;
  }
  const std::optional<SharpeSample> sample = sharpe_sample(excess);
  return {sample, sample ? intercept_of(excess, market, equal_weights, exposures) : std::nullopt};
}

// The last count for which `passes` holds, by bisection. 0 if there is none.
std::int64_t last_passing(const auto& passes) {
  std::int64_t low = 0;
  for (std::int64_t high = std::int64_t{1} << 40U; high - low > 1;) {
    const std::int64_t middle = std::midpoint(low, high);
    (passes(middle) ? low : high) = middle;
  }
  return low;
}

// All but the intervals and the reason.
Assessment run_checks(const TrackRecord& record, const SpanHistory& history) {
  const TrackRecord& judged = record.judged();
  std::vector<double> exposures(judged.periods.size());
  std::ranges::transform(judged.periods, exposures.begin(), &Period::exposure);
  const Evidence own = evidence_of(judged.agent, exposures, judged.periods);
  const Evidence crossing = evidence_of(record.crossing, record.crossing.exposures, record.periods);
  // A replay trades at quoted prices, so it needs no second track to show that they were there.
  const auto is_tradable = [&](std::int64_t looks) {
    return record.replayed || (crossing.beats_luck(looks) && crossing.beats_market());
  };
  const auto gains = [cash = judged.cash_log_return()](const Track& track) {
    return track.performance.trades > 0 && track.performance.net_log_return > cash;
  };
  const Performance& agent = judged.agent.performance;
  const double years = static_cast<double>(judged.periods.size()) / judged.periods_per_year;
  Assessment result{.checks = {.enough_trades = agent.trades >= kMinVerdictTrades,
                               .deflated_sharpe = own.beats_luck(history.looks),
                               .doubled_costs = gains(judged.doubled),
                               .beats_market = own.beats_market(),
                               .tradable_prices = is_tradable(history.looks),
                               .high_costs = !judged.high_costs || gains(*judged.high_costs),
                               .no_look_ahead = record.look_ahead.empty()},
                    .looks = history.looks,
                    .psr = own.dsr(1),
                    .dsr = own.dsr(history.looks),
                    .intercept = own.intercept,
                    .least_detectable_sharpe = least_detectable_sharpe(years, history.looks),
                    .break_even_costs = break_even_costs(judged),
                    .doubled = judged.doubled.performance,
                    .delayed = judged.delayed.performance,
                    .break_even_bps = break_even_bps(judged),
                    .crossing = record.crossing.performance,
                    .crossing_spread_bps = record.crossing.spread_bps,
                    .crossing_dsr = crossing.dsr(history.looks),
                    .crossing_intercept = crossing.intercept,
                    .look_ahead = record.look_ahead,
                    .trusted_features = record.options.trusted_features};
  if (judged.high_costs) result.high_costs = judged.high_costs->performance;
  if (agent.bars < kMinVerdictBars) return result;

  const VerdictChecks& checks = result.checks;
  if (checks.enough_trades && checks.doubled_costs && checks.beats_market && checks.high_costs &&
      checks.no_look_ahead && history.in_sample_bars == 0) {
    result.max_looks = last_passing(
        [&](std::int64_t looks) { return own.beats_luck(looks) && is_tradable(looks); });
  }
  const bool passes = std::max<std::int64_t>(history.looks, 1) <= result.max_looks;
  result.verdict = passes ? Verdict::kEdge : Verdict::kNoEvidence;
  return result;
}

std::string size_of_change(const Performance& performance) {
  return percent(std::abs(std::expm1(performance.net_log_return)), 3);
}

std::string could_be_luck(std::optional<double> dsr, std::int64_t looks) {
  // Rounded down, so that a miss never reads as the mark itself.
  return concat("could be luck: the confidence is ",
                percent(std::floor(100 * dsr.value_or(0)) / 100),
                looks > 1 ? concat(" after ", looks, " looks at these bars") : "", ", and ",
                percent(1 - kSignificance), " is needed");
}

std::string what_crossing_did(const Assessment& result) {
  if (result.crossing.trades == 0) return "it makes no trade";
  if (result.crossing.net_log_return < 0) return "it loses " + size_of_change(result.crossing);
  return concat("it gains ", size_of_change(result.crossing), ", which ",
                result.crossing_dsr >= 1 - kSignificance
                    ? "its exposure to the market can explain"
                    : could_be_luck(result.crossing_dsr, result.looks));
}

// To follow "It".
std::string what_it_did(const TrackRecord& record, const Assessment& result) {
  const Performance& agent = record.judged().agent.performance;
  const VerdictChecks& checks = result.checks;
  if (agent.trades == 0) return "made no trade";
  if (agent.net_log_return < 0) return concat("lost ", size_of_change(agent), " after costs");

  const std::string gained = concat("gained ", size_of_change(agent), " after costs");
  if (!checks.enough_trades) {
    return concat(gained, ", but it takes ", kMinVerdictTrades,
                  " trades to tell skill from luck, and it made ", agent.trades);
  }
  if (!checks.deflated_sharpe) {
    return concat(gained, ", but that ", could_be_luck(result.dsr, result.looks));
  }
  if (!checks.beats_market) {
    return gained + ", but no more than its exposure to the market can explain";
  }
  if (!checks.tradable_prices) {
    const std::vector<std::string>& advantages = record.crossing.advantages;
    return concat(gained, ", but that rests on ",
                  advantages.empty() ? "the exact prices of its fills"
                                     : absl::StrJoin(advantages, ", and on "),
                  ". When every order crosses the spread at the first new price, ",
                  what_crossing_did(result));
  }
  if (!checks.doubled_costs) return gained + ", but nothing would be left at doubled costs";
  if (!checks.high_costs) {
    return concat(gained, ", but those costs are only assumed, and nothing would be left at ",
                  kHighCostBps, " bps each way with borrowing paid for. It breaks even at ",
                  figure(result.break_even_bps.value_or(0), 3), " bps; give your own under costs");
  }
  return concat(gained, " in ", agent.trades, " trades, more than luck or the market's direction",
                " explains, ", record.replayed ? "" : "even when every order crosses the spread, ",
                "and still gains at doubled costs",
                result.high_costs ? concat(" and at ", kHighCostBps, " bps each way") : "");
}

// The plainest of the causes of a verdict, in words. `result` is complete otherwise.
std::string reason_for(const TrackRecord& record, const Assessment& result,
                       const SpanHistory& history) {
  const std::int64_t bars = record.agent.performance.bars;
  if (result.verdict == Verdict::kTooLittleData) {
    return concat("Only ", bars, " bars were scored, and a verdict needs ", kMinVerdictBars, ".");
  }
  if (history.in_sample_bars > 0) {
    return concat("The result is not out of sample: ", history.in_sample_bars, " of its ", bars,
                  " bars lie within the times of training and validation.");
  }
  if (!result.checks.no_look_ahead) {
    return concat("The result cannot be trusted, since ", absl::StrJoin(result.look_ahead, "; "),
                  ". Leave out what was not known at its bar's close, and name what was in ",
                  "data.trusted_features.");
  }
  std::string subject =
      result.seeds > 1 ? concat("The median of ", result.seeds, " seeds ") : "It ";
  if (record.replayed) subject = "In the replay, " + absl::AsciiStrToLower(subject);
  return concat(subject, what_it_did(record, result), ".");
}

}  // namespace

Assessment assess(const TrackRecord& record, const SpanHistory& history) {
  return assess({&record, 1}, history);
}

Assessment assess(std::span<const TrackRecord> seeds, const SpanHistory& history) {
  if (seeds.empty()) return {.reason = "Nothing was scored.", .seeds = 0};
  std::vector<Assessment> each;
  each.reserve(seeds.size());
  for (const TrackRecord& seed : seeds) each.push_back(run_checks(seed, history));
  std::vector<std::size_t> order(seeds.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t seed) {
    return std::pair(each[seed].verdict, seeds[seed].judged().agent.performance.sharpe.value_or(0));
  });

  const std::size_t median = order[(order.size() - 1) / 2];
  Assessment result = each[median];
  result.seeds = seeds.size();
  result.seeds_with_edge = std::ranges::count(each, Verdict::kEdge, &Assessment::verdict);
  result.median_seed = median;
  std::ranges::sort(each, {}, &Assessment::max_looks);
  result.max_looks = each[(each.size() - 1) / 2].max_looks;
  const TrackRecord& record = seeds[median].judged();
  result.intervals = bootstrap_intervals(record.agent.returns, record.periods_per_year);
  const auto has_interest = [](const Period& period) { return period.cash_return != 0; };
  if (std::ranges::any_of(record.periods, has_interest)) {
    result.intervals.sharpe =
        bootstrap_intervals(excess_returns_of(record.backtest.rows), record.periods_per_year)
            .sharpe;
  }
  result.reason = reason_for(seeds[median], result, history);
  return result;
}

std::string span_outlook(std::int64_t bars, double periods_per_year, std::int64_t looks) {
  if (bars < kMinVerdictBars) {
    return concat("the test span has ", bars, " bars, and a verdict needs ", kMinVerdictBars);
  }
  const double years = static_cast<double>(bars - 1) / periods_per_year;
  return concat("the test span has ", bars, " bars (", figure(years, 2),
                " years), so it can only show a yearly Sharpe ratio above about ",
                figure(least_detectable_sharpe(years, looks), 2),
                looks > 1 ? concat("; this is look ", looks, " at it") : "");
}

}  // namespace ml
