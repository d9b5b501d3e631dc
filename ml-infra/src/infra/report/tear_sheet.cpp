#include "infra/report/tear_sheet.hpp"

#include <algorithm>
#include <cmath>

#include <absl/time/time.h>

namespace ml::report {

std::map<std::int64_t, YearReturns> returns_by_month(std::span<const double> returns,
                                                     std::span<const std::int64_t> times_ns) {
  const auto compound = [](double so_far, double change) {
    return so_far + change + (so_far * change);
  };
  std::map<std::int64_t, YearReturns> years;
  for (std::size_t at = 0; at < returns.size(); ++at) {
    const absl::CivilMonth date =
        absl::ToCivilMonth(absl::FromUnixNanos(times_ns[at + 1]), absl::UTCTimeZone());
    YearReturns& year = years[date.year()];
    std::optional<double>& month = year.months.at(date.month() - 1);
    month = compound(month.value_or(0), returns[at]);
    year.total = compound(year.total, returns[at]);
  }
  return years;
}

RollingFigures rolling_figures(std::span<const double> returns, std::size_t window,
                               double periods_per_year) {
  const auto count = static_cast<double>(window);
  RollingFigures figures;
  double sum = 0;
  double squares = 0;
  std::size_t flat = 0;  // returns of 0 in a row, after which the sums hold only rounding
  for (std::size_t at = 0; at < returns.size(); ++at) {
    const double gone = at < window ? 0 : returns[at - window];
    sum += returns[at] - gone;
    squares += (returns[at] * returns[at]) - (gone * gone);
    flat = returns[at] == 0 ? flat + 1 : 0;
    if (flat >= window) sum = squares = 0;
    if (at + 1 < window) continue;
    const double deviation = std::sqrt(std::max(squares - (sum * sum / count), 0.0) / (count - 1));
    figures.sharpe.push_back(deviation > 0 ? sum / count / deviation * std::sqrt(periods_per_year)
                                           : NAN);
    figures.volatility.push_back(deviation * std::sqrt(periods_per_year));
  }
  return figures;
}

std::vector<Drawdown> drawdowns_of(std::span<const double> returns) {
  std::vector<Drawdown> all;
  Drawdown open;
  double level = 1;  // of the equity, as a share of the peak
  for (std::size_t at = 1; at <= returns.size(); ++at) {
    level *= 1 + returns[at - 1];
    if (level - 1 < open.depth) open = {level - 1, open.peak, at};
    if (level < 1) continue;
    if (open.depth < 0) all.push_back({open.depth, open.peak, open.trough, at});
    open = {.peak = at};
    level = 1;
  }
  if (open.depth < 0) all.push_back(open);
  std::ranges::stable_sort(all, {}, &Drawdown::depth);
  return all;
}

HoldingTimes holding_times(std::span<const InstrumentRecord> instruments) {
  HoldingTimes times;
  for (const InstrumentRecord& own : instruments) {
    double before = 0;
    for (const InstrumentRow& row : own.rows) {
      std::vector<std::int64_t>& side = row.position > 0 ? times.longs : times.shorts;
      if (row.position != 0 && row.position * before <= 0) side.push_back(0);
      if (row.position != 0) ++side.back();
      before = row.position;
    }
  }
  std::ranges::sort(times.longs);
  std::ranges::sort(times.shorts);
  return times;
}

std::array<FillCounts, kOrderTypes> fill_counts(std::span<const OrderRecord> orders) {
  std::array<FillCounts, kOrderTypes> counts{};
  for (const OrderRecord& order : orders) {
    if (order.liquidation != Liquidation::kNone) continue;
    FillCounts& own = counts.at(static_cast<int>(order.type));
    ++own.orders;
    if (order.filled != 0) ++(order.filled / order.units > 1 - 1e-9 ? own.whole : own.partial);
  }
  return counts;
}

}  // namespace ml::report
