// From the order of the rows to that of time.
#include <chrono>
#include <numeric>

#include "infra/data/cells/messages.hpp"
#include "infra/data/series/cleaning.hpp"

namespace ml::data {
namespace {

template <class Time>
bool runs_one_way(std::span<const Bar> bars, const Time& time) {
  return std::ranges::is_sorted(bars, std::less(), time) ||
         std::ranges::is_sorted(bars, std::greater(), time);
}

// A spreadsheet that expects the other order swaps day and month wherever it can.
std::chrono::sys_time<std::chrono::nanoseconds> with_day_and_month_swapped(const Bar& bar) {
  const std::chrono::sys_time<std::chrono::nanoseconds> time{std::chrono::nanoseconds(bar.time_ns)};
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::year_month_day swapped =
      date.year() / std::chrono::month(static_cast<unsigned>(date.day())) /
      std::chrono::day(static_cast<unsigned>(date.month()));
  return swapped.ok() ? std::chrono::sys_days(swapped) + (time - midnight) : time;
}

// Whether the only steps against `direction`, 1 or -1, are like that from 12:59 to 1:00.
bool turns_at_noon(std::span<const Bar> bars, double direction) {
  int turns = 0;
  for (std::size_t at = 1; at < bars.size(); ++at) {
    const double step_ns =
        static_cast<double>(bars[at].time_ns) - static_cast<double>(bars[at - 1].time_ns);
    const double hours_back = -direction * step_ns / (3600.0 * kNanosPerSecond);
    if (hours_back <= 0) continue;
    if (hours_back < 10 || hours_back > 12) return false;
    ++turns;
  }
  return turns >= 2;
}

}  // namespace

bool put_oldest_first(Records& records, std::size_t first) {
  const auto bars = std::span(records.bars).subspan(first);
  if (!runs_one_way(bars, &Bar::time_ns)) return false;
  if (!bars.empty() && bars.front().time_ns > bars.back().time_ns) {
    records.each_column([&](auto& column) { std::reverse(column.begin() + first, column.end()); });
  }
  return true;
}

Status check_disorder(std::span<const Bar> bars, std::string_view name) {
  constexpr std::size_t kMinBars = 10;  // fewer could fit by chance
  if (bars.size() < kMinBars) return ok();
  if (runs_one_way(bars, with_day_and_month_swapped)) {
    return fault(name, ": the rows are in order only if day and month are swapped up to each 12th,",
                 " as a spreadsheet does to foreign dates; use the original file, or if the dates",
                 " are right, sort the rows");
  }
  if (turns_at_noon(bars, 1) || turns_at_noon(bars, -1)) {
    return fault(name,
                 ": the times keep turning back by half a day, like those of a 12-hour clock;",
                 " write AM or PM into their cells, or if they are right, sort the rows");
  }
  return ok();
}

void sort_by_time(Records& records, std::size_t first) {
  std::vector<std::size_t> order(records.size() - first);
  std::iota(order.begin(), order.end(), first);
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return records.bars[at].time_ns; });
  records.each_column([&](auto& column) {
    const std::vector unsorted(column.begin() + first, column.end());
    for (std::size_t at = 0; at < order.size(); ++at) {
      column[first + at] = unsorted[order[at] - first];
    }
  });
}

}  // namespace ml::data
