// The sections of a portfolio: what it held, how much it traded, and where its result came from.
#include <algorithm>
#include <functional>
#include <vector>

#include "infra/report/sections.hpp"

namespace ml::report {

Html exposure_section(const RunReport& report) {
  std::vector<Point> longs;
  std::vector<Point> shorts;
  std::vector<Point> net;
  for (const BacktestRow& row : report.record.backtest.rows) {
    const auto x = static_cast<double>(net.size());
    longs.push_back({x, (row.net + row.gross) / 2});
    shorts.push_back({x, (row.net - row.gross) / 2});
    net.push_back({x, row.net});
  }
  return section("Exposure",
                 note("The value of the positions at each close, as a share of equity.") +
                     draw({.title = "Long, short and net exposure over time",
                           .series = {{"net", "ink thin", std::move(net)},
                                      {"long", "long", std::move(longs), Mark::kArea},
                                      {"short", "short", std::move(shorts), Mark::kArea}},
                           .scale = Scale::kShare,
                           .x_ticks = time_ticks(report),
                           .bands = fold_bands(report.record),
                           .height = 220}));
}

Html turnover_section(const RunReport& report) {
  constexpr std::size_t kStretches = 100;
  const std::span<const BacktestRow> rows = std::span(report.record.backtest.rows).subspan(1);
  const std::size_t count = std::min(rows.size(), kStretches);
  std::vector<Point> points;
  for (std::size_t stretch = 0; stretch < count; ++stretch) {
    const std::size_t from = stretch * rows.size() / count;
    const std::size_t to = (stretch + 1) * rows.size() / count;
    double traded = 0;
    for (const BacktestRow& row : rows.subspan(from, to - from)) traded += row.turnover;
    const double yearly = traded * report.record.periods_per_year / static_cast<double>(to - from);
    points.push_back({static_cast<double>(from), yearly});
    points.push_back({static_cast<double>(to), yearly});
  }
  return section(
      "Turnover",
      note(concat("The value traded, in multiples of the equity a year. Over the whole span it is ",
                  number(report.score.portfolio.value_or(PortfolioScore()).turnover), ".")) +
          draw({.title = "Turnover over time",
                .series = {{"", "agent", std::move(points), Mark::kArea}},
                .x_ticks = time_ticks(report),
                .bands = fold_bands(report.record),
                .height = 130}));
}

Html instruments_section(const PortfolioScore& score) {
  constexpr std::ptrdiff_t kAtEachEnd = 30;
  std::vector<InstrumentScore> shown = score.instruments;
  std::ranges::stable_sort(shown, std::greater(), &InstrumentScore::contribution);
  const bool is_cut = std::ssize(shown) > 2 * kAtEachEnd;
  if (is_cut) shown.erase(shown.begin() + kAtEachEnd, shown.end() - kAtEachEnd);
  const double low = std::min(shown.back().contribution, 0.0);
  const double width = std::max(std::max(shown.front().contribution, 0.0) - low, 1e-12);
  std::vector<Row> rows;
  rows.reserve(shown.size());
  for (const InstrumentScore& own : shown) {
    rows.push_back({own.symbol,
                    bar(-low / width, (own.contribution - low) / width,
                        own.contribution < 0 ? "short" : "long"),
                    share(own.contribution), share(own.mean_exposure), number(own.turnover)});
  }
  return section(
      "By instrument",
      note(
          concat("A contribution is the sum of an instrument's net profits, each as a share of the "
                 "equity before it. The exposure is a mean, and the turnover is yearly.",
                 is_cut ? concat(" These are the best and the worst ", kAtEachEnd, " of ",
                                 score.instruments.size(), "; summary.json has all.")
                        : "")) +
          table({"", "", "Contribution", "Exposure", "Turnover"}, rows));
}

}  // namespace ml::report
