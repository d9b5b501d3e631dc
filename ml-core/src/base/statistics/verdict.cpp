#include <ml/base/statistics/verdict.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include <ml/base/detail/figures.hpp>
#include <ml/base/statistics/sharpe.hpp>

#include "base/statistics/reason.hpp"
#include "base/statistics/timing.hpp"

namespace ml {
namespace {

// The weaker of the two. Each alone credits some way of holding a rising market: least squares
// that of holding more in calm stretches, and the mean exposure that of holding more in stormy ones
// where those rise faster.
std::optional<Intercept> intercept_of(std::span<const double> returns,
                                      std::span<const double> market,
                                      std::span<const double> exposures) {
  const std::optional<Intercept> fitted = fit_intercept(returns, market);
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

std::vector<double> excess_of(const Track& track, std::span<const Period> periods) {
  std::vector<double> excess = track.returns;
  for (std::size_t i = 0; i < excess.size(); ++i) excess[i] -= periods[i].cash_return;
  return excess;
}

Evidence evidence_of(const Track& track, std::span<const double> exposures,
                     std::span<const Period> periods) {
  // Without a trade, all that is left after interest is rounding.
  if (track.performance.trades == 0) return {};
  const std::vector<double> excess = excess_of(track, periods);
  std::vector<double> market(periods.size());
  std::ranges::transform(periods, market.begin(), [](const Period& period) {
    return period.market_return - period.cash_return;
  });
  const std::optional<SharpeSample> sample = sharpe_sample(excess);
  return {sample, sample ? intercept_of(excess, market, exposures) : std::nullopt};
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
Assessment put_to_tests(const TrackRecord& record, const SpanHistory& history) {
  std::vector<double> exposures(record.periods.size());
  std::ranges::transform(record.periods, exposures.begin(), &Period::exposure);
  const Evidence own = evidence_of(record.agent, exposures, record.periods);
  const Evidence crossing = evidence_of(record.crossing, record.crossing.exposures, record.periods);
  const auto gains = [cash = record.cash_log_return()](const Track& track) {
    return track.performance.trades > 0 && track.performance.net_log_return > cash;
  };
  const Performance& agent = record.agent.performance;
  const double years = static_cast<double>(record.periods.size()) / record.periods_per_year;
  Assessment result{
      .checks = {.enough_trades = agent.trades >= kMinVerdictTrades,
                 .deflated_sharpe = own.beats_luck(history.looks),
                 .doubled_costs = gains(record.doubled),
                 .beats_market = own.beats_market(),
                 .tradable_prices = crossing.beats_luck(history.looks) && crossing.beats_market(),
                 .high_costs = !record.high_costs || gains(*record.high_costs),
                 .no_look_ahead = record.look_ahead.empty()},
      .looks = history.looks,
      .psr = own.dsr(1),
      .dsr = own.dsr(history.looks),
      .intercept = own.intercept,
      .least_detectable_sharpe = least_detectable_sharpe(years, history.looks),
      .break_even_costs = break_even_costs(record),
      .doubled = record.doubled.performance,
      .delayed = record.delayed.performance,
      .break_even_bps = break_even_bps(record),
      .crossing = record.crossing.performance,
      .crossing_spread_bps = record.crossing.spread_bps,
      .crossing_dsr = crossing.dsr(history.looks),
      .crossing_intercept = crossing.intercept,
      .look_ahead = record.look_ahead,
      .trusted_features = record.options.trusted_features};
  if (record.high_costs) result.high_costs = record.high_costs->performance;
  if (agent.bars < kMinVerdictBars) return result;

  const VerdictChecks& checks = result.checks;
  if (checks.enough_trades && checks.doubled_costs && checks.beats_market && checks.high_costs &&
      checks.no_look_ahead && crossing.beats_market() && history.in_sample_bars == 0) {
    result.max_looks = last_passing(
        [&](std::int64_t looks) { return own.beats_luck(looks) && crossing.beats_luck(looks); });
  }
  const bool passes = std::max<std::int64_t>(history.looks, 1) <= result.max_looks;
  result.verdict = passes ? Verdict::kEdge : Verdict::kNoEvidence;
  return result;
}

}  // namespace

Assessment assess(const TrackRecord& record, const SpanHistory& history) {
  return assess({&record, 1}, history);
}

Assessment assess(std::span<const TrackRecord> seeds, const SpanHistory& history) {
  if (seeds.empty()) return {.reason = "Nothing was scored.", .seeds = 0};
  std::vector<Assessment> each;
  each.reserve(seeds.size());
  for (const TrackRecord& seed : seeds) each.push_back(put_to_tests(seed, history));
  std::vector<std::size_t> order(seeds.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t seed) {
    return std::pair(each[seed].verdict, seeds[seed].agent.performance.sharpe.value_or(0));
  });

  const std::size_t median = order[(order.size() - 1) / 2];
  Assessment result = each[median];
  result.seeds = seeds.size();
  result.seeds_with_edge = std::ranges::count(each, Verdict::kEdge, &Assessment::verdict);
  result.median_seed = median;
  std::ranges::sort(each, {}, &Assessment::max_looks);
  result.max_looks = each[(each.size() - 1) / 2].max_looks;
  const TrackRecord& record = seeds[median];
  result.intervals = bootstrap_intervals(record.agent.returns, record.periods_per_year);
  const auto has_interest = [](const Period& period) { return period.cash_return != 0; };
  if (std::ranges::any_of(record.periods, has_interest)) {
    result.intervals.sharpe =
        bootstrap_intervals(excess_returns_of(record.backtest.rows), record.periods_per_year)
            .sharpe;
  }
  result.reason = reason_for(record, result, history);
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
