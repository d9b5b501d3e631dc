// The dates of bars of a day or more.
#include <algorithm>
#include <cmath>

#include <absl/time/time.h>

#include "infra/data/series/cleaning.hpp"
#include "infra/data/series/elapsed.hpp"

namespace ml::data {
namespace {

absl::CivilHour hour_of(std::int64_t time_ns) {
  return absl::ToCivilHour(absl::FromUnixNanos(time_ns), absl::UTCTimeZone());
}

// Zones reach from 14 hours east to 10 west.
absl::CivilDay local_date(std::int64_t midnight_ns) {
  return absl::CivilDay(hour_of(midnight_ns + (14 * kNanosPerHour) - 1));
}

// Whether `row` lies in the day, week or month of `bar`, where bars are at least `step_ns` apart.
bool lies_within(const Bar& row, const Bar& bar, std::int64_t step_ns) {
  const absl::CivilDay first = local_date(bar.time_ns);
  const absl::CivilDay today(hour_of(row.time_ns));
  if (step_ns > 27 * kNanosPerDay)
    return step_ns < 32 * kNanosPerDay && absl::CivilMonth(today) == absl::CivilMonth(first);
  if (step_ns > 3 * kNanosPerDay) {
    const bool is_sunday = absl::GetWeekday(first) == absl::Weekday::sunday;
    return step_ns < 8 * kNanosPerDay &&
           today <
               absl::NextWeekday(first, is_sunday ? absl::Weekday::sunday : absl::Weekday::monday);
  }
  const int hour = hour_of(bar.time_ns).hour();  // near midnight in Europe or America
  return step_ns >= 23 * kNanosPerHour && today == first && (hour < 9 || hour > 20);
}

}  // namespace

void restore_local_dates(Bars& bars, bool are_local_midnights) {
  bool has_sundays = false;
  bool is_eastern = true;
  for (std::size_t at = 0; at < bars.size(); ++at) {
    if (at > 0 && nanos_between(bars[at - 1].time_ns, bars[at].time_ns) < 22 * kNanosPerHour)
      return;
    const absl::CivilHour hour = hour_of(bars[at].time_ns);
    const absl::Weekday weekday = absl::GetWeekday(hour);
    if (hour.hour() == 0) continue;  // London's winter
    has_sundays = has_sundays || weekday == absl::Weekday::sunday;
    is_eastern = is_eastern && hour.hour() >= 11 && weekday != absl::Weekday::friday;
  }
  if (!are_local_midnights && !(is_eastern && has_sundays)) return;
  for (Bar& bar : bars)
    bar.time_ns = (local_date(bar.time_ns) - absl::CivilDay(1970)) * kNanosPerDay;
}

bool join_partial_row(Records& records, Findings& findings) {
  constexpr std::size_t kStepsSeen = 8;
  Bars& bars = records.bars;
  if (bars.size() < kStepsSeen + 2) return false;
  const std::size_t last = bars.size() - 1;
  std::int64_t step_ns = INT64_MAX;
  for (std::size_t at = last - kStepsSeen; at < last; ++at) {
    step_ns = std::min(step_ns, nanos_between(bars[at - 1].time_ns, bars[at].time_ns));
  }
  Bar& whole = bars[last - 1];
  const Bar& part = bars[last];
  if (nanos_between(whole.time_ns, part.time_ns) >= step_ns || !lies_within(part, whole, step_ns))
    return false;

  // A second row for one day is that day again, and later.
  const bool is_same_day = step_ns <= 3 * kNanosPerDay;
  whole = {whole.time_ns,
           whole.open,
           std::max(whole.high, part.high),
           std::min(whole.low, part.low),
           part.close,
           is_same_day ? std::max(whole.volume, part.volume) : whole.volume + part.volume};
  for (Records::Values& values : records.extras) {
    if (!values.empty() && !std::isnan(values[last])) values[last - 1] = values[last];
  }
  if (!records.adjusted_closes.empty())
    records.adjusted_closes[last - 1] = records.adjusted_closes[last];
  findings.warn("the last row, at ", format_time(part.time_ns),
                ", is a part of the bar before it, and was joined to that");
  records.each_column([](auto& column) { column.pop_back(); });
  return true;
}

}  // namespace ml::data
