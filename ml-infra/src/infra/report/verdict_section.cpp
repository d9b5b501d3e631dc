#include <array>

#include "infra/evaluation/names.hpp"
#include "infra/report/sections.hpp"

namespace ml::report {
namespace {

constexpr std::array kHeadlines = {"Too little data", "No evidence of an edge",
                                   "Evidence of an edge"};

Html check(bool passed, const char* name, const std::string& found, const std::string& needed) {
  return tag(passed ? "li class='passed'" : "li class='missed'",
             tag(passed ? "i role='img' aria-label='passed'" : "i role='img' aria-label='missed'",
                 passed ? "✓" : "✕") +
                 tag("div", tag("b", name) + tag("span", found) + tag("small", needed)));
}

Html checks(const Assessment& result, const RunReport& report) {
  const Performance& agent = report.score.agent;
  std::string alpha = "undefined";
  if (const auto& fit = result.intercept) {
    alpha = concat(fit->p_value < 0.001 ? "p < 0.001" : "p = " + number(fit->p_value), ", beta ",
                   ratio(fit->beta));
  }
  const Html high_costs =
      result.high_costs
          ? check(result.checks.high_costs, "Survives high costs",
                  growth(result.high_costs->net_log_return),
                  concat("needs a profit at ", kHighCostBps, " bps, since none are stated"))
          : Html();
  const Html prices =
      report.on_bars
          ? check(result.checks.tradable_prices, "At tradable prices", "replayed", "on real quotes")
          : check(result.checks.tradable_prices, "At tradable prices",
                  "deflated Sharpe " + confidence(result.crossing_dsr),
                  "needs more than luck and the market with every order crossing the spread");
  return tag("ul class='checks'",
             check(result.checks.enough_trades, "Enough trades", number(agent.trades),
                   concat("needs ", kMinVerdictTrades)) +
                 check(result.checks.deflated_sharpe, "More than luck",
                       "deflated Sharpe " + confidence(result.dsr),
                       concat("needs ", 1 - kSignificance, ", after ", result.looks,
                              result.looks == 1 ? " look" : " looks")) +
                 check(result.checks.doubled_costs, "Survives doubled costs",
                       growth(result.doubled.net_log_return), "needs a profit") +
                 check(result.checks.beats_market, "More than the market", alpha,
                       concat("needs an alpha with p ≤ ", kSignificance)) +
                 prices +
                 check(result.checks.no_look_ahead, "No look-ahead",
                       result.look_ahead.empty() ? "none found" : "found", "in your own columns") +
                 high_costs);
}

Html tile(const char* name, const std::string& value, const std::string& remark) {
  return tag("div", tag("span", name) + tag("b", value) + tag("small", remark));
}

std::string range(const std::optional<Interval>& interval, const auto& show) {
  if (!interval) return "";
  return concat(share(kIntervalLevel), " interval ", show(interval->low), " to ",
                show(interval->high));
}

Html tiles(const Scorecard& score) {
  const Performance& agent = score.agent;
  const ReturnIntervals intervals = score.assessment.value_or(Assessment()).intervals;
  Html all =
      tile("Net return", growth(agent.net_log_return), range(intervals.net_log_return, growth)) +
      tile("Yearly Sharpe ratio", ratio(agent.sharpe), range(intervals.sharpe, ratio)) +
      tile("Deepest drawdown", share(agent.max_drawdown), "from the highest equity");
  if (const auto& result = score.assessment) {
    all += tile("Orders a bar late", growth(result->delayed.net_log_return),
                "Sharpe ratio " + ratio(result->delayed.sharpe));
  }
  return tag("div class='tiles'", all);
}

Html remarks(const RunReport& report) {
  Html items;
  if (report.score.is_synthetic()) {
    items += tag("li", "These are synthetic bars. They say nothing of any real market.");
  }
  if (const auto& result = report.score.assessment) {
    if (!result->trusted_features.empty()) {
      items += tag("li", tag("b", "Trusted: ") + trust_words(result->trusted_features));
    }
    if (result->seeds > 1) {
      items += tag("li", concat(result->seeds_with_edge, " of ", result->seeds,
                                " seeds show an edge. The figures are the median seed's."));
    }
    if (result->verdict == Verdict::kNoEvidence) {
      items +=
          tag("li", concat("A span of this length can only show a yearly Sharpe ratio above about ",
                           ratio(result->least_detectable_sharpe), "."));
    }
  }
  for (const std::string& warning : report.warnings) {
    items += tag("li", tag("b", "Warning: ") + warning);
  }
  return items.str().empty() ? items : tag("ul class='remarks'", items);
}

}  // namespace

Html verdict_section(const RunReport& report) {
  Html card = tag("section class='verdict'",
                  tag("h2", "No verdict") + tag("p", std::string(kNoVerdictReason)));
  if (const auto& result = report.score.assessment) {
    const auto verdict = static_cast<int>(result->verdict);
    card = tag(concat("section class='verdict ", kVerdictNames.at(verdict), "'"),
               tag("h2", kHeadlines.at(verdict)) + tag("p", result->reason) +
                   (result->verdict == Verdict::kTooLittleData ? Html() : checks(*result, report)));
  }
  return card + tiles(report.score) + remarks(report);
}

}  // namespace ml::report
