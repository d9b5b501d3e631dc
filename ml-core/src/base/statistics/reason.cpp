#include "base/statistics/reason.hpp"

#include <cmath>

#include <absl/strings/str_join.h>

#include <ml/base/detail/figures.hpp>

namespace ml {
namespace {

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
  const Performance& agent = record.agent.performance;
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
  return concat(
      gained, " in ", agent.trades, " trades, more than luck or the market's direction",
      " explains, even when every order crosses the spread, and still gains at doubled costs",
      result.high_costs ? concat(" and at ", kHighCostBps, " bps each way") : "");
}

}  // namespace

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
  return concat(result.seeds > 1 ? concat("The median of ", result.seeds, " seeds ") : "It ",
                what_it_did(record, result), ".");
}

}  // namespace ml
