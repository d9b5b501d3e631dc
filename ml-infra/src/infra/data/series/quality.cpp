#include "infra/data/series/quality.hpp"

#include <cmath>
#include <map>

#include <ml/base/market/data/detail/look_ahead.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/data/series/elapsed.hpp"

namespace ml::data {
namespace {

using Warning = std::optional<std::string>;

struct Series {
  std::span<const Bar> bars;
  std::int64_t interval_ns = 0;
  std::vector<std::size_t> after_gaps;  // the bars whose step is over one and a half intervals

  // The time from the bar before.
  std::int64_t step(std::size_t at) const {
    return nanos_between(bars[at - 1].time_ns, bars[at].time_ns);
  }

  // Whether a night or a weekend lies before the bar.
  bool follows_break(std::size_t at) const {
    return step(at) >= std::max(4 * kNanosPerHour, 2 * interval_ns);
  }

  std::string time(std::size_t at) const { return format_time(bars[at].time_ns); }
};

// A market's own breaks come back: at the same time of day, give or take the clocks' change, and
// for a weekend and a holiday at most.
Warning gaps(const Series& series) {
  constexpr std::int64_t kLongWeekend = 5 * kNanosPerDay;
  const auto time_of_day = [&](std::size_t at) { return series.bars[at].time_ns % kNanosPerDay; };
  std::map<std::int64_t, std::int64_t> reopenings;
  for (const std::size_t at : series.after_gaps) {
    if (series.step(at) >= kNanosPerHour) ++reopenings[time_of_day(at)];
  }
  const std::int64_t weeks =
      nanos_between(series.bars.front().time_ns, series.bars.back().time_ns) / (7 * kNanosPerDay);

  std::int64_t count = 0;
  std::size_t longest = 0;
  for (const std::size_t at : series.after_gaps) {
    const bool is_usual = series.step(at) >= kNanosPerHour && series.step(at) <= kLongWeekend &&
                          reopenings[time_of_day(at)] >= std::max<std::int64_t>(2, weeks / 5);
    if (is_usual) continue;
    if (count++ == 0 || series.step(at) > series.step(longest)) longest = at;
  }
  if (count == 0) return std::nullopt;
  return concat("bars are missing in ", counted(count, "gap"), " outside the usual breaks; the",
                " longest is ", duration_text(series.step(longest)), ", after ",
                series.time(longest - 1));
}

Warning copied_opens(const Series& series) {
  std::int64_t breaks = 0;
  std::int64_t copies = 0;
  for (const std::size_t at : series.after_gaps) {
    const Bar& bar = series.bars[at];
    if (!series.follows_break(at) || bar.high == bar.low) continue;
    ++breaks;
    if (bar.open == series.bars[at - 1].close) ++copies;
  }
  if (copies < 5 || 4 * copies < breaks) return std::nullopt;
  return concat("after ", copies, " of the market's ", breaks, " breaks the open only repeats the",
                " last close, so orders would fill at a price that nobody could get");
}

Warning fillers(const Series& series) {
  std::int64_t count = 0;
  std::size_t first = 0;
  bool has_ranges = false;
  for (std::size_t at = 1; at < series.bars.size(); ++at) {
    const Bar& bar = series.bars[at];
    has_ranges = has_ranges || bar.high > bar.low || bar.volume > 0;
    if (bar.high > bar.low || bar.volume > 0 || bar.close != series.bars[at - 1].close) continue;
    if (count++ == 0) first = at;
  }
  if (count == 0 || !has_ranges) return std::nullopt;
  return concat("flat filler bars, at the last close and without volume: ", count,
                ", the first at ", series.time(first));
}

// A split or a change of unit moves the open by a round factor, and far more than bars range.
Warning jumps(const Series& series) {
  std::int64_t count = 0;
  std::size_t first = 0;
  for (std::size_t at = 1; at < series.bars.size(); ++at) {
    const auto [less, more] = std::minmax(series.bars[at].open, series.bars[at - 1].close);
    const double size = more / less;
    if (size < 1.4) continue;
    const bool is_round = size > 1.85 || std::abs(size - 1.5) < 0.05;
    const double range = series.bars[at - 1].high / series.bars[at - 1].low;
    if (is_round && size > range && count++ == 0) first = at;
  }
  if (count == 0) return std::nullopt;
  return concat(counted(count, "jump"), " like a split or a change of unit; at ",
                series.time(first), " the price goes from ", series.bars[first - 1].close, " to ",
                series.bars[first].open);
}

// A flash crash looks like this, and so does a price that has lost its first digits.
Warning spikes(const Series& series) {
  constexpr double kFactor = 3;
  const auto is_spike = [](const Bar& bar) {
    return bar.high > kFactor * std::max(bar.open, bar.close) ||
           kFactor * bar.low < std::min(bar.open, bar.close);
  };
  const auto first = std::ranges::find_if(series.bars, is_spike);
  if (first == series.bars.end()) return std::nullopt;
  return concat(counted(std::ranges::count_if(series.bars, is_spike), "spike"),
                " like a misprint; the bar at ", format_time(first->time_ns), " runs from ",
                first->low, " to ", first->high);
}

// Sessions open on the hour or the half, so a first bar one interval later is stamped at its end.
Warning end_stamps(const Series& series) {
  constexpr std::int64_t kHalfHour = kNanosPerHour / 2;
  if (series.interval_ns > kHalfHour / 6) return std::nullopt;
  std::int64_t sessions = 0;
  std::int64_t late = 0;
  for (const std::size_t at : series.after_gaps) {
    if (series.step(at) < kHalfHour) continue;
    ++sessions;
    if (series.bars[at].time_ns % kHalfHour == series.interval_ns) ++late;
  }
  if (late < 3 || 2 * late <= sessions) return std::nullopt;
  return concat("sessions start ", duration_text(series.interval_ns), " after a round time, so the",
                " times seem to mark the ends of bars; if so, set data.stamp=end");
}

}  // namespace

std::vector<std::string> quality_warnings(std::span<const Bar> bars, double interval_s) {
  if (bars.size() < 2) return {};
  Series series{.bars = bars, .interval_ns = interval_nanos(interval_s)};
  for (std::size_t at = 1; at < bars.size(); ++at) {
    if (series.step(at) / 3 > series.interval_ns / 2) series.after_gaps.push_back(at);
  }
  std::vector<std::string> warnings;
  for (const auto check : {gaps, copied_opens, fillers, jumps, spikes, end_stamps}) {
    if (Warning warning = check(series)) warnings.push_back(*std::move(warning));
  }
  return warnings;
}

std::optional<std::string> look_ahead_warning(std::span<const Bar> bars, const BarColumn& column) {
  const std::optional<std::string> evidence = look_ahead_evidence(bars, column.values);
  if (!evidence) return std::nullopt;
  return concat("the column ", excerpt(column.name), " may look ahead: ", *evidence,
                "; was it known at its bar's close?");
}

}  // namespace ml::data
