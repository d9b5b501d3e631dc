// The sections of a portfolio: what it held, and where its result came from.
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
