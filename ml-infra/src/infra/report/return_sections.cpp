// The sections on the returns themselves: by month, over a moving window, and their worst
// stretches.
#include <algorithm>
#include <cmath>
#include <numeric>

#include <absl/strings/str_format.h>

#include <ml/base/statistics/returns.hpp>
#include <ml/base/statistics/sharpe.hpp>

#include "infra/report/sections.hpp"
#include "infra/report/tear_sheet.hpp"

namespace ml::report {
namespace {

// A percentage without its sign, on a colour that is deepest for `largest`.
Html shaded_return(std::optional<double> value, double largest) {
  if (!value) return {};
  const double size = std::abs(100 * *value);
  const std::string digits =
      size >= 1e4 ? number(size) : absl::StrFormat("%.*f", size < 99.95 ? 1 : 0, size);
  return tag(absl::StrFormat("span class='%s' style='--s:%.0f%%'", *value < 0 ? "short" : "long",
                             55 * std::min(std::abs(*value) / largest, 1.0)),
             concat(*value <= -5e-4 ? "−" : "", digits));
}

// A column of the table of figures.
std::vector<std::string> figures_of(const Track& track, std::span<const std::int64_t> times_ns,
                                    double periods_per_year) {
  std::vector<double> months;
  for (const auto& [year, own] : returns_by_month(track.returns, times_ns)) {
    for (const std::optional<double>& month : own.months) {
      if (month) months.push_back(*month);
    }
  }
  std::vector<double> sorted = track.returns;
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  const std::span worst = std::span(sorted).first(std::max<std::size_t>(sorted.size() / 20, 1));
  const std::optional<SharpeSample> sample = sharpe_sample(track.returns);
  const auto gains = std::ranges::count_if(months, [](double month) { return month > 0; });
  return {growth(track.performance.net_log_return * periods_per_year / count),
          share(summarize_returns(track.returns, 1).deviation * std::sqrt(periods_per_year)),
          ratio(track.performance.sortino),
          ratio(track.performance.calmar),
          share(std::ranges::max(months)),
          share(std::ranges::min(months)),
          concat(gains, " of ", months.size()),
          share(worst.back()),
          share(std::reduce(worst.begin(), worst.end()) / static_cast<double>(worst.size())),
          ratio(sample ? sample->skew : NAN),
          ratio(sample ? sample->kurtosis - 3 : NAN)};
}

Html figures_table(const RunReport& report, std::span<const std::int64_t> times_ns) {
  const TrackRecord& record = report.record;
  Row header = {""};
  std::vector<Row> rows;
  for (const char* name :
       {"Yearly return", "Yearly volatility", "Sortino ratio", "Calmar ratio", "Best month",
        "Worst month", "Months with a gain", "Value at risk of a bar (5%)",
        "Expected shortfall of a bar (5%)", "Skew", "Excess kurtosis"}) {
    rows.push_back({name});
  }
  const auto add = [&](const std::string& name, const Track& track) {
    header.emplace_back(name);
    auto row = rows.begin();
    for (const std::string& cell : figures_of(track, times_ns, record.periods_per_year))
      (row++)->emplace_back(cell);
  };
  add(report.model, record.agent);
  for (const Track& baseline : record.baselines) {
    if (is_market(baseline)) add(words_of(baseline), baseline);
  }
  return table(header, rows);
}

std::vector<Point> from_period(std::size_t first, const std::vector<double>& values) {
  std::vector<Point> points;
  points.reserve(values.size());
  for (const double value : values) points.push_back({static_cast<double>(first++), value});
  return points;
}

}  // namespace

Html months_section(const RunReport& report) {
  const std::vector<std::int64_t> times_ns = times_of(report);
  const auto years = returns_by_month(report.record.agent.returns, times_ns);
  double largest_month = 1e-9;
  double largest_year = 1e-9;
  for (const auto& [year, own] : years) {
    largest_year = std::max(largest_year, std::abs(own.total));
    for (const auto& month : own.months)
      largest_month = std::max(largest_month, std::abs(month.value_or(0)));
  }
  std::vector<Row> rows;
  for (const auto& [year, own] : years) {
    Row& row = rows.emplace_back(Row{concat(year)});
    for (const auto& month : own.months) row.push_back(shaded_return(month, largest_month));
    row.push_back(tag("b", shaded_return(own.total, largest_year)));
  }
  return section(
      "Returns by month and year",
      note("In percent, after all costs. The first and the last of each may be incomplete.") +
          tag("div class='months'", table({"", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul",
                                           "Aug", "Sep", "Oct", "Nov", "Dec", "Year"},
                                          rows)) +
          figures_table(report, times_ns));
}

// Over half a year, or a quarter of a shorter span.
Html rolling_section(const RunReport& report) {
  constexpr std::size_t kMinWindow = 12;
  const TrackRecord& record = report.record;
  const std::size_t window = std::max(
      std::min<std::size_t>(std::lround(record.periods_per_year / 2), record.periods.size() / 4),
      kMinWindow);
  if (record.periods.size() < 2 * window || record.agent.performance.trades == 0) return {};
  const RollingFigures own =
      rolling_figures(excess_returns_of(record.backtest.rows), window, record.periods_per_year);
  const auto chart = [&](const char* title, const std::vector<double>& values, Scale scale) {
    return tag("h3", title) +
           draw({.title = title,
                 .series = {{"", "agent", from_period(window, values)},
                            {"", "faint", {{0, 0}}}},  // brings the origin into view
                 .scale = scale,
                 .x_ticks = time_ticks(report),
                 .bands = fold_bands(record),
                 .height = 140});
  };
  return section(
      "Rolling Sharpe ratio and volatility",
      note(concat("Both are yearly, and of the last ", number(window),
                  " bars. By luck alone such a Sharpe ratio varies by about ",
                  ratio(std::sqrt(record.periods_per_year / static_cast<double>(window))), ".")) +
          chart("Sharpe ratio", own.sharpe, Scale::kPlain) +
          chart("Volatility", own.volatility, Scale::kShare));
}

Html deepest_drawdowns(const RunReport& report) {
  constexpr std::size_t kShown = 5;
  const std::vector<std::int64_t> times_ns = times_of(report);
  std::vector<Row> rows;
  for (const auto& [depth, peak, trough, recovery] : drawdowns_of(report.record.agent.returns)) {
    const std::int64_t length_ns =
        times_ns[recovery.value_or(times_ns.size() - 1)] - times_ns[peak];
    rows.push_back({share(depth), date_of(times_ns[peak]), date_of(times_ns[trough]),
                    recovery ? date_of(times_ns[*recovery]) : "not yet",
                    number(static_cast<double>(length_ns) / kNanosPerDay)});
    if (rows.size() == kShown) break;
  }
  return rows.empty() ? Html() : table({"Deepest", "Peak", "Trough", "Recovered", "Days"}, rows);
}

}  // namespace ml::report
