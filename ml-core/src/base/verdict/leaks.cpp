#include <algorithm>

#include <absl/strings/str_join.h>

#include <ml/base/market/data/detail/look_ahead.hpp>

#include "base/market/data/price_quality.hpp"
#include "base/verdict/track_checks.hpp"

namespace ml {
namespace {

// Columns that are harmless each alone may give the future away together.
std::optional<std::string> evidence_in_positions(const InstrumentRecord& agent) {
  Bars bars;
  std::vector<double> targets;
  for (const InstrumentRow& row : agent.rows) {
    bars.push_back({.close = row.close});
    targets.push_back(row.asked.exposure);
  }
  return look_ahead_evidence(bars, targets);
}

// Of the market's bars before `end`.
std::vector<std::string> leaks_in(const Market& market, std::int64_t end,
                                  const InstrumentRecord& agent,
                                  std::span<const std::string> trusted) {
  const Span all{0, end};
  const Span scored{std::max<std::int64_t>(all.end - std::ssize(agent.rows), 0), all.end};
  const Span recent{std::min(all.end / 2, scored.begin), all.end};
  std::vector<std::string> leaks;
  std::vector<std::string> searched;
  bool trusts_a_leak = false;
  for (const auto& [name, values] : market.extra_features()) {
    // The whole history shows more, but would hide a leak that began late.
    auto evidence = look_ahead_evidence(all.of(market.bars()), all.of(values));
    if (!evidence) evidence = look_ahead_evidence(recent.of(market.bars()), recent.of(values));
    if (std::ranges::count(trusted, name) > 0) {
      trusts_a_leak = trusts_a_leak || evidence;
      continue;
    }
    searched.push_back(concat("'", name, "'"));
    if (evidence)
      leaks.push_back(concat("the column '", name, "' seems to know the future: ", *evidence));
  }

  // Positions that a trusted column or smoothed prices explain say nothing of the other columns.
  if (!leaks.empty() || searched.empty() || trusts_a_leak ||
      examine_prices(market.bars(), market.extra_columns(), scored).is_predictable()) {
    return leaks;
  }
  if (const auto evidence = evidence_in_positions(agent)) {
    leaks.push_back(concat("the position taken from ", absl::StrJoin(searched, ", "),
                           " seems to know the future: ", *evidence));
  }
  return leaks;
}

}  // namespace

std::vector<std::string> find_leaks(std::span<const TradedSpan> spans, const Backtest& agent,
                                    std::span<const std::string> trusted) {
  const Panel& panel = spans.back().panel;
  const Span span = spans.back().span;
  std::vector<std::vector<std::string>> each(panel.instruments());
  for (int at = 0; at < panel.instruments(); ++at) {
    if (agent.instruments[at].rows.size() < 2) continue;
    each[at] =
        leaks_in(panel.market(at), panel.bars_of(at, span).end, agent.instruments[at], trusted);
  }
  return each.size() == 1 ? each.front() : warnings_by_symbol(panel.symbols(), each);
}

}  // namespace ml
