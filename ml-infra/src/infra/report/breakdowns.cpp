// The sections that take a result apart: by cost, action, regime and fold.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <ml/base/statistics/returns.hpp>

#include "infra/evaluation/names.hpp"
#include "infra/report/sections.hpp"

namespace ml::report {
namespace {

constexpr std::array<const char*, kRegimes> kRegimeNames = {"ranging", "trending", "volatile"};

// Each cost starts where the one before it ended.
Html waterfall(const Profit<double>& profit) {
  struct Step {
    const char* name;
    double from;
    double to;
  };
  std::vector<Step> steps = {{"Gross profit", 0, profit.gross}};
  const auto add = [&](const char* name, double change) {
    steps.push_back({name, steps.back().to, steps.back().to + change});
  };
  add("Fees", -profit.fees);
  add("Spread", -profit.spread);
  add("Impact", -profit.impact);
  if (profit.carry != 0) add("Carry", -profit.carry);
  if (profit.written_off != 0) add("Written off", profit.written_off);
  steps.push_back({"Net profit", 0, profit.net()});

  const double low = std::min(std::ranges::min(steps, {}, &Step::to).to, 0.0);
  const double high = std::max(std::ranges::max(steps, {}, &Step::to).to, 0.0);
  const double width = high > low ? high - low : 1;
  std::vector<Row> rows;
  rows.reserve(steps.size());
  for (const auto& [name, from, to] : steps) {
    rows.push_back({name,
                    bar((from - low) / width, (to - low) / width, to < from ? "short" : "long"),
                    number(to - from)});
  }
  return table({}, rows);
}

Html cost_chart(const TrackRecord& record) {
  std::vector<Point> curve;
  curve.reserve(record.cost_curve.size());
  for (const auto& [multiple, log_return] : record.cost_curve)
    curve.push_back({multiple, log_return});
  const Point actual{1, record.agent.performance.net_log_return};
  return draw({.title = "The net return at other costs",
               .series = {{"as configured", "ink", {actual}, Mark::kDots},
                          {"at other costs", "agent", curve, Mark::kDots},
                          {"", "agent", curve},
                          {"", "faint", {{0, 0}}}},  // brings the origin into view
               .scale = Scale::kGrowth,
               .x_name = "times the fees, spread and impact",
               .height = 130});
}

Html mix_table(const char* branch, std::span<const std::string_view> names,
               std::span<const double> shares) {
  std::vector<Row> rows;
  rows.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    rows.push_back({absl::StrReplaceAll(std::string(names[i]), {{"_", " "}}),
                    bar(0, shares[i], "agent"), share(std::round(1000 * shares[i]) / 1000)});
  }
  return tag("div class='mix'", table({branch, "", ""}, rows));
}

// Of the periods that `holds` picks.
Row subset_row(const Html& name, const TrackRecord& record,
               const std::function<bool(const Period&)>& holds) {
  const std::vector<double> excess = excess_returns_of(record.backtest.rows);
  std::vector<double> returns;
  double agent = 0;
  double market = 0;
  for (std::size_t i = 0; i < record.periods.size(); ++i) {
    if (!holds(record.periods[i])) continue;
    returns.push_back(excess[i]);
    agent += std::log1p(record.agent.returns[i]);
    market += std::log1p(record.periods[i].market_return);
  }
  return {name, number(returns.size()), growth(agent),
          ratio(summarize_returns(returns, record.periods_per_year).sharpe), growth(market)};
}

}  // namespace

Html costs_section(const RunReport& report) {
  std::string margin =
      break_even_words(break_even_costs(report.record), break_even_bps(report.record));
  margin.front() = absl::ascii_toupper(margin.front());
  return section(
      "Where the costs went",
      note(concat(margin, ". Sums are in the account's currency, from a start of ",
                  number(report.score.market.account.equity), ".")) +
          side_by_side(waterfall(report.record.backtest.profit), cost_chart(report.record)));
}

Html actions_section(const RunReport& report) {
  const ActionMix& mix = report.score.actions;
  return section("Action mix",
                 note("The share of bars at which each was chosen.") +
                     tag("div class='pair'", mix_table("Exposure", kExposureNames, mix.exposure) +
                                                 mix_table("Order", kOrderTypeNames, mix.order) +
                                                 mix_table("Urgency", kUrgencyNames, mix.urgency)));
}

Html regimes_section(const RunReport& report) {
  std::vector<Row> rows(kRegimes);
  for (int regime = 0; regime < kRegimes; ++regime) {
    rows[regime] = subset_row(kRegimeNames.at(regime), report.record, [&](const Period& period) {
      return period.regime == static_cast<Regime>(regime);
    });
  }
  return section("By regime", note("Each bar counts for the regime that was known before it.") +
                                  table({"", "Bars", "Return", "Sharpe", "Market"}, rows));
}

Html folds_section(const WalkForwardReport& report) {
  const bool has_seeds = report.seeds.size() > 1;
  Row header = {"", "Bars", "Return", "Sharpe", "Market"};
  if (has_seeds) header.emplace_back("Seeds");
  std::vector<Row> rows;
  for (const FoldResult& fold : report.folds) {
    Row& row = rows.emplace_back(subset_row(
        date_of(fold.first_time_ns) + tag("small", "to " + date_of(fold.last_time_ns)),
        report.joined.record, [&](const Period& period) {
          return period.time_ns >= fold.first_time_ns && period.time_ns <= fold.last_time_ns;
        }));
    if (!has_seeds || fold.seeds.empty()) continue;
    const auto [worst, best] = std::ranges::minmax(fold.seeds, {}, &Performance::net_log_return);
    row.push_back(growth(worst.net_log_return) + tag("small", "to " + growth(best.net_log_return)));
  }
  return section("By fold", note("Each fold was traded by a model trained on earlier bars alone.") +
                                table(header, rows));
}

}  // namespace ml::report
