#include <ml/base/market/bars.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <absl/time/time.h>

#include <ml/base/status.hpp>

namespace ml {
namespace {

constexpr double kSecondsPerDay = 86'400;
constexpr double kSecondsPerYear = 365.25 * kSecondsPerDay;
constexpr double kExchangeDaysPerYear = 252;

double median(std::vector<double> values) {
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// The number of bars in each run that ends at a nightly break, without the last, unfinished one.
std::vector<double> session_lengths(std::span<const Bar> bars, double interval_s) {
  const double min_break_s = std::max(4 * 3600.0, 2 * interval_s);
  std::vector<double> lengths;
  std::size_t first = 0;
  for (std::size_t i = 1; i < bars.size(); ++i) {
    if (seconds_between(bars[i - 1], bars[i]) < min_break_s) continue;
    lengths.push_back(static_cast<double>(i - first));
    first = i;
  }
  return lengths;
}

}  // namespace

std::span<const double> values_of(const BarColumns& columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &BarColumn::name);
  return found == columns.end() ? std::span<const double>() : found->values;
}

std::optional<std::string> why_impossible(const Bar& bar) {
  const std::array<std::pair<const char*, double>, 4> prices = {
      {{"open", bar.open}, {"high", bar.high}, {"low", bar.low}, {"close", bar.close}}};
  for (const auto& [name, price] : prices) {
    if (!std::isfinite(price)) return concat(name, " is not a finite number");
    if (price <= 0) return concat(name, " ", price, " is not above 0");
  }
  if (!std::isfinite(bar.volume)) return "volume is not a finite number";
  if (bar.volume < 0) return concat("volume ", bar.volume, " is negative");
  if (bar.high < bar.low) return concat("high ", bar.high, " is below low ", bar.low);
  for (const auto& [name, price] : {prices.front(), prices.back()}) {
    if (price > bar.high) return concat(name, " ", price, " is above high ", bar.high);
    if (price < bar.low) return concat(name, " ", price, " is below low ", bar.low);
  }
  return std::nullopt;
}

std::string format_time(std::int64_t time_ns) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixNanos(time_ns),
                          absl::UTCTimeZone());
}

// In floating point, since two valid times can be further apart than an int64 holds.
double seconds_between(const Bar& earlier, const Bar& later) {
  const auto nanos =
      static_cast<std::uint64_t>(later.time_ns) - static_cast<std::uint64_t>(earlier.time_ns);
  return static_cast<double>(nanos) / kNanosPerSecond;
}

double typical_interval_s(std::span<const Bar> bars) {
  if (bars.size() < 2) return 0;
  // Most steps of a long series are alike, and counting those is far cheaper than sorting.
  const std::size_t middle = bars.size() / 2;
  const double guess = seconds_between(bars[middle - 1], bars[middle]);
  std::size_t alike = 0;
  for (std::size_t i = 1; i < bars.size(); ++i) {
    if (seconds_between(bars[i - 1], bars[i]) == guess && ++alike > middle) {
      return guess;
    }
  }
  std::vector<double> intervals(bars.size() - 1);
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    intervals[i] = seconds_between(bars[i], bars[i + 1]);
  }
  return median(std::move(intervals));
}

double periods_per_year(std::span<const Bar> bars) {
  if (bars.size() < 2) return 0;
  const double elapsed_s = seconds_between(bars.front(), bars.back());
  const double counted = static_cast<double>(bars.size() - 1) * kSecondsPerYear / elapsed_s;
  if (elapsed_s >= 180 * kSecondsPerDay) return counted;

  // A short file holds too few weekends and holidays to count by. Where it stops every night, take
  // its usual session on an exchange's calendar.
  const double interval_s = typical_interval_s(bars);
  const std::vector<double> sessions = session_lengths(bars, interval_s);
  const bool stops_nightly =
      interval_s < kSecondsPerDay && !sessions.empty() &&
      static_cast<double>(sessions.size()) >= elapsed_s / kSecondsPerDay / 2.5 &&
      median(sessions) * interval_s < kSecondsPerDay;
  return stops_nightly ? median(sessions) * kExchangeDaysPerYear : counted;
}

}  // namespace ml
