#include <ml/base/statistics/verdict.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include <ml/base/detail/figures.hpp>
#include <ml/base/statistics/sharpe.hpp>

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

// All but the intervals and the reason.
Assessment put_to_tests(const TrackRecord& record, const SpanHistory& history) {
  std::vector<double> excess = record.agent.returns;
  std::vector<double> market(excess.size());
  std::vector<double> exposures(excess.size());
  for (std::size_t i = 0; i < excess.size(); ++i) {
    excess[i] -= record.periods[i].cash_return;
    market[i] = record.periods[i].market_return - record.periods[i].cash_return;
    exposures[i] = record.periods[i].exposure;
  }
  const Performance& agent = record.agent.performance;
  const auto periods = static_cast<double>(excess.size());
  Assessment result{.looks = history.looks,
                    .least_detectable_sharpe =
                        least_detectable_sharpe(periods / record.periods_per_year, history.looks),
                    .break_even_costs = break_even_costs(record),
                    .doubled = record.doubled.performance,
                    .delayed = record.delayed.performance};
  // Without a trade, all that is left after interest is rounding.
  if (const auto sample = sharpe_sample(excess); sample && agent.trades > 0) {
    result.psr = probabilistic_sharpe(*sample);
    result.dsr = deflated_sharpe(*sample, history.looks, 1 / (periods - 1));
    result.intercept = intercept_of(excess, market, exposures);
  }
  result.checks = {.enough_trades = agent.trades >= kLeastVerdictTrades,
                   .deflated_sharpe = result.dsr >= 1 - kSignificance,
                   .doubled_costs = result.doubled.trades > 0 &&
                                    result.doubled.net_log_return > record.cash_log_return(),
                   .beats_market = result.intercept && result.intercept->p_value <= kSignificance};

  const auto& [trades, sharpe, costs, alpha] = result.checks;
  const bool passes = trades && sharpe && costs && alpha && history.in_sample_bars == 0;
  if (agent.bars >= kLeastVerdictBars) {
    result.verdict = passes ? Verdict::kEdge : Verdict::kNoEvidence;
  }
  return result;
}

// The plainest of the causes, to follow "It".
std::string what_it_did(const TrackRecord& record, const Assessment& result) {
  const Performance& agent = record.agent.performance;
  const std::string change = percent(std::abs(std::expm1(agent.net_log_return)), 3);
  if (agent.trades == 0) return "made no trade";
  if (agent.net_log_return < 0) return concat("lost ", change, " after costs");

  const std::string gained = concat("gained ", change, " after costs");
  if (!result.checks.enough_trades) {
    return concat(gained, ", but it takes ", kLeastVerdictTrades,
                  " trades to tell skill from luck, and it made ", agent.trades);
  }
  if (!result.checks.deflated_sharpe) {
    // Rounded down, so that a miss never reads as the mark itself.
    const double dsr = std::floor(100 * result.dsr.value_or(0)) / 100;
    return concat(gained, ", but that could be luck: the confidence is ", percent(dsr),
                  result.looks > 1 ? concat(" after ", result.looks, " looks at these bars") : "",
                  ", and ", percent(1 - kSignificance), " is needed");
  }
  if (!result.checks.doubled_costs) return gained + ", but nothing would be left at doubled costs";
  if (!result.checks.beats_market) {
    return gained + ", but no more than its exposure to the market can explain";
  }
  return concat(gained, " in ", agent.trades, " trades, more than luck or the market's direction",
                " explains, and still gains at doubled costs");
}

std::string reason_for(const TrackRecord& record, const Assessment& result,
                       const SpanHistory& history) {
  const std::int64_t bars = record.agent.performance.bars;
  if (result.verdict == Verdict::kTooLittleData) {
    return concat("Only ", bars, " bars were scored, and a verdict needs ", kLeastVerdictBars, ".");
  }
  if (history.in_sample_bars > 0) {
    return concat("The result is not out of sample: ", history.in_sample_bars, " of its ", bars,
                  " bars lie within the times of training and validation.");
  }
  return concat(result.seeds > 1 ? concat("The median of ", result.seeds, " seeds ") : "It ",
                what_it_did(record, result), ".");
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
  const TrackRecord& record = seeds[median];
  result.intervals = bootstrap_intervals(record.agent.returns, record.periods_per_year);
  result.reason = reason_for(record, result, history);
  return result;
}

std::string span_outlook(std::int64_t bars, double periods_per_year, std::int64_t looks) {
  if (bars < kLeastVerdictBars) {
    return concat("the test span has ", bars, " bars, and a verdict needs ", kLeastVerdictBars);
  }
  const double years = static_cast<double>(bars - 1) / periods_per_year;
  return concat("the test span has ", bars, " bars (", figure(years, 2),
                " years), so it can only show a yearly Sharpe ratio above about ",
                figure(least_detectable_sharpe(years, looks), 2),
                looks > 1 ? concat("; this is look ", looks, " at it") : "");
}

}  // namespace ml
