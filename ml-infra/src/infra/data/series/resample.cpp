#include "infra/data/series/resample.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "infra/data/cells/messages.hpp"
#include "infra/data/series/elapsed.hpp"

namespace ml::data {
namespace {

std::int64_t round_down(std::int64_t value, std::int64_t step) {
  return value - ((value % step) + step) % step;
}

// `so_far` is of the `parts` before this one.
double aggregated(double so_far, double part, std::size_t parts, Aggregation aggregation) {
  if (std::isnan(part)) return so_far;
  if (std::isnan(so_far) || aggregation == Aggregation::kLast) return part;
  if (aggregation == Aggregation::kSum) return so_far + part;
  return so_far + ((part - so_far) / static_cast<double>(parts + 1));
}

}  // namespace

Result<Periods> Periods::parse(const std::string& interval, absl::TimeZone zone) {
  constexpr std::int64_t kMaxLengthNs = 366 * kNanosPerDay;
  constexpr auto kUnits =
      std::to_array<std::pair<std::string_view, std::int64_t>>({{"ms", 1'000'000},
                                                                {"s", kNanosPerSecond},
                                                                {"m", 60 * kNanosPerSecond},
                                                                {"min", 60 * kNanosPerSecond},
                                                                {"h", kNanosPerHour},
                                                                {"d", kNanosPerDay},
                                                                {"w", 7 * kNanosPerDay}});
  std::int64_t count = 0;
  const char* end = interval.data() + interval.size();
  const std::string_view unit(std::from_chars(interval.data(), end, count).ptr, end);
  for (const auto& [name, unit_ns] : kUnits) {
    if (name != unit || count <= 0 || count > kMaxLengthNs / unit_ns) continue;
    return Periods{count * unit_ns, zone};
  }
  return error(ErrorKind::kConfiguration, "data.interval must be a whole number of ms, s, m, h, d",
               " or w, such as 5m, and at most a year, not ", excerpt(interval));
}

std::int64_t Periods::start_of(std::int64_t time_ns) const {
  if (length_ns % kNanosPerDay != 0) return round_down(time_ns, length_ns);
  constexpr absl::CivilDay kMonday(1970, 1, 5);
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixNanos(time_ns), zone);
  const absl::CivilDay first = kMonday + round_down(day - kMonday, length_ns / kNanosPerDay);
  return absl::ToUnixNanos(absl::FromCivil(first, zone));
}

void resample(Records& records, const Periods& periods, std::vector<Aggregation> aggregations) {
  aggregations.resize(records.extras.size(), Aggregation::kLast);
  for (std::size_t column = 0; column < aggregations.size(); ++column) {
    if (aggregations[column] == Aggregation::kMean) forward_fill(records.extras[column]);
  }
  std::vector<bool> kept(records.size());
  for (std::size_t at = 0, first = 0; at < records.size(); ++at) {
    Bar& part = records.bars[at];
    part.time_ns = periods.start_of(part.time_ns);
    if (at == 0 || part.time_ns != records.bars[first].time_ns) {
      first = at;
      kept[at] = true;
      continue;
    }
    Bar& whole = records.bars[first];
    whole.high = std::max(whole.high, part.high);
    whole.low = std::min(whole.low, part.low);
    whole.close = part.close;
    whole.volume += part.volume;
    for (std::size_t column = 0; column < records.extras.size(); ++column) {
      Records::Values& values = records.extras[column];
      values[first] = aggregated(values[first], values[at], at - first, aggregations[column]);
    }
  }
  records.keep(kept);
  records.bars.shrink_to_fit();
}

Records::Values paid_within(const Bars& bars, Records::Values payments, const Periods& periods) {
  for (std::size_t at = 0; at < payments.size(); ++at) {
    const bool is_first = at == 0 || bars[at - 1].time_ns < periods.start_of(bars[at].time_ns);
    if (is_first || std::isnan(payments[at])) payments[at] = 0;
  }
  return payments;
}

void stamp_at_start(Bars& bars) {
  const std::int64_t interval_ns = (interval_nanos(typical_interval_s(bars)) + 500) / 1000 * 1000;
  // A short last bar of a session starts where the one before it ended.
  for (std::size_t at = bars.size(); at-- > 0;) {
    const std::int64_t start_ns = bars[at].time_ns - interval_ns;
    bars[at].time_ns = at > 0 ? std::max(start_ns, bars[at - 1].time_ns) : start_ns;
  }
}

}  // namespace ml::data
