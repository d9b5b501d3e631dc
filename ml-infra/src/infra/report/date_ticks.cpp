// Where the ticks of an axis of time go: on the start of a round hour, day, month or year.
#include <algorithm>
#include <array>

#include <absl/time/time.h>

#include "infra/report/chart.hpp"

namespace ml::report {
namespace {

constexpr std::size_t kMaxDates = 6;
constexpr std::int64_t kDayS = 86'400;

// One of its two lengths is 0.
struct DateStep {
  std::int64_t seconds;
  int months;
  const char* format;
};

constexpr auto kDateSteps = std::to_array<DateStep>({
    // clang-format off
    {1, 0, "%H:%M:%S"}, {5, 0, "%H:%M:%S"}, {15, 0, "%H:%M:%S"}, {60, 0, "%H:%M"}, {120, 0, "%H:%M"},
    {300, 0, "%H:%M"}, {900, 0, "%H:%M"}, {1800, 0, "%H:%M"}, {3600, 0, "%H:%M"}, {7200, 0, "%H:%M"},
    {3 * 3600L, 0, "%b %e %H:%M"}, {6 * 3600L, 0, "%b %e %H:%M"}, {12 * 3600L, 0, "%b %e %H:%M"},
    {kDayS, 0, "%Y-%m-%d"}, {2 * kDayS, 0, "%Y-%m-%d"}, {7 * kDayS, 0, "%Y-%m-%d"},
    {14 * kDayS, 0, "%Y-%m-%d"}, {0, 1, "%b %Y"}, {0, 2, "%b %Y"}, {0, 3, "%b %Y"}, {0, 6, "%b %Y"},
    {0, 12, "%Y"}, {0, 24, "%Y"}, {0, 60, "%Y"}, {0, 120, "%Y"}, {0, 240, "%Y"}, {0, 600, "%Y"},
    {0, 1200, "%Y"},
    // clang-format on
});

// At most one more than kMaxDates. Weeks start on Mondays.
std::vector<absl::Time> round_times(absl::Time first, absl::Time last, const DateStep& step) {
  const absl::TimeZone utc = absl::UTCTimeZone();
  const absl::Time monday = absl::FromCivil(absl::CivilDay(1601, 1, 1), utc);
  const absl::CivilMonth month = absl::ToCivilMonth(first, utc);
  std::vector<absl::Time> times;
  for (std::int64_t at = 0; times.size() <= kMaxDates; ++at) {
    const absl::Time time =
        step.months == 0
            ? monday + absl::Floor(first - monday, absl::Seconds(step.seconds)) +
                  absl::Seconds(at * step.seconds)
            : absl::FromCivil(month + ((at * step.months) -
                                       (((12 * month.year()) + month.month() - 1) % step.months)),
                              utc);
    if (time > last) break;
    if (time >= first) times.push_back(time);
  }
  return times;
}

}  // namespace

std::vector<Tick> date_ticks(std::span<const std::int64_t> times_ns) {
  const double min_distance = static_cast<double>(times_ns.size()) / (1.5 * kMaxDates);
  std::vector<Tick> ticks;
  for (const DateStep& step : kDateSteps) {
    const std::vector<absl::Time> times = round_times(absl::FromUnixNanos(times_ns.front()),
                                                      absl::FromUnixNanos(times_ns.back()), step);
    if (times.size() > kMaxDates) continue;
    for (const absl::Time time : times) {
      const auto place = static_cast<double>(
          std::ranges::lower_bound(times_ns, absl::ToUnixNanos(time)) - times_ns.begin());
      // Nights and weekends take no room, so of several that fall into one the last stays.
      if (!ticks.empty() && place == ticks.back().value) ticks.pop_back();
      if (ticks.empty() || place - ticks.back().value >= min_distance)
        ticks.push_back({place, absl::FormatTime(step.format, time, absl::UTCTimeZone())});
    }
    break;
  }
  return ticks;
}

}  // namespace ml::report
