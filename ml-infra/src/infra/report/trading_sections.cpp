// The sections on the trading itself: how much, for how long, and how much of it filled.
#include <algorithm>
#include <numeric>

#include "infra/evaluation/names.hpp"
#include "infra/report/sections.hpp"
#include "infra/report/tear_sheet.hpp"

namespace ml::report {
namespace {

Html turnover_chart(const RunReport& report) {
  constexpr std::size_t kStretches = 100;
  const std::span<const BacktestRow> rows = std::span(report.record.backtest.rows).subspan(1);
  const std::size_t count = std::min(rows.size(), kStretches);
  std::vector<Point> points;
  double total = 0;
  for (std::size_t stretch = 0; stretch < count; ++stretch) {
    const std::size_t from = stretch * rows.size() / count;
    const std::size_t to = (stretch + 1) * rows.size() / count;
    double traded = 0;
    for (const BacktestRow& row : rows.subspan(from, to - from)) traded += row.turnover;
    total += traded;
    const double yearly = traded * report.record.periods_per_year / static_cast<double>(to - from);
    points.push_back({static_cast<double>(from), yearly});
    points.push_back({static_cast<double>(to), yearly});
  }
  return note(concat(
             "The value traded, in multiples of the equity a year. Over the whole span it is ",
             number(total * report.record.periods_per_year / static_cast<double>(rows.size())),
             ".")) +
         draw({.title = "Turnover over time",
               .series = {{"", "agent", std::move(points), Mark::kArea}},
               .x_ticks = time_ticks(report),
               .bands = fold_bands(report.record),
               .height = 130});
}

Html holding_table(const Backtest& backtest) {
  const HoldingTimes times = holding_times(backtest.instruments);
  std::vector<Row> rows;
  for (const auto& [side, bars] :
       {std::pair("long", &times.longs), std::pair("short", &times.shorts)}) {
    if (bars->empty()) continue;
    const double median =
        static_cast<double>((*bars)[(bars->size() - 1) / 2] + (*bars)[bars->size() / 2]) / 2;
    rows.push_back(
        {side, number(bars->size()), number(median),
         number(std::reduce(bars->begin(), bars->end(), 0.0) / static_cast<double>(bars->size())),
         number(bars->back())});
  }
  return tag("h3", "Holding times, in bars") +
         table({"", "Positions", "Median", "Mean", "Longest"}, rows);
}

Html fills_table(const Backtest& backtest) {
  std::vector<Row> rows;
  int type = 0;
  for (const FillCounts& own : fill_counts(backtest.orders)) {
    const auto part = [&own](std::int64_t count) {
      return share(static_cast<double>(count) / static_cast<double>(own.orders));
    };
    const std::string words = ml::words_of(static_cast<OrderType>(type++));
    if (own.orders > 0)
      rows.push_back({words, number(own.orders), part(own.whole), part(own.partial),
                      part(own.orders - own.whole - own.partial)});
  }
  return tag("h3", "Fill rates") + table({"", "Orders", "Whole", "Partly", "Missed"}, rows);
}

}  // namespace

Html replay_section(const Scorecard& on_bars) {
  if (!on_bars.replayed) return {};
  const ReplayScore& replayed = *on_bars.replayed;
  std::vector<Row> results;
  for (const auto& [name, score] :
       {std::pair("on bars", &on_bars), std::pair("on quotes", replayed.score.get())}) {
    results.push_back({name, growth(score->agent.net_log_return), ratio(score->agent.sharpe),
                       share(score->agent.max_drawdown), number(score->agent.trades)});
  }
  std::vector<Row> orders;
  for (const auto& [name, own] : execution_rows(on_bars)) {
    orders.push_back({name, number(own.orders), own.fill_rate ? share(*own.fill_rate) : number({}),
                      number(own.cost_bps), number(own.markout_bps)});
  }
  return section("The replay beside the bar model",
                 note(concat("All else on this page is of a replay of ", number(replayed.quotes),
                             " quotes and ", number(replayed.trades), " trades, at a latency of ",
                             on_bars.market.orders.latency_ms, " ms.")) +
                     table({"", "Return", "Sharpe", "Drawdown", "Trades"}, results) +
                     table({"", "Orders", "Filled", "Cost", "Markout"}, orders) +
                     note("The last two are in basis points. The cost runs from the close at which "
                          "an order was sent to its "
                          "price, with fees. The markout runs from that price to the next close, "
                          "and is positive in the order's favour."));
}

Html trading_section(const RunReport& report) {
  const Backtest& backtest = report.record.backtest;
  if (backtest.orders.empty()) return {};
  return section(
      "Turnover, holding times and fills",
      turnover_chart(report) + side_by_side(holding_table(backtest), fills_table(backtest)));
}

}  // namespace ml::report
