#include "infra/data/cells/times.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include <ml/base/detail/zone.hpp>
#include <ml/base/market/bars.hpp>

#include "infra/data/cells/numbers.hpp"
#include "infra/data/text.hpp"

namespace ml::data {
namespace {

using Nanos = std::optional<std::int64_t>;

// 1900 and 2100. The difference of two such times fits in 64 bits.
constexpr std::int64_t kFirstSecond = -2'208'988'800;
constexpr std::int64_t kLastSecond = 4'102'444'800;
constexpr std::int64_t kDaysOfHalfACentury = 18'262;

Nanos parse_count(std::string_view cell, std::int64_t unit_ns, std::int64_t first_second) {
  std::int64_t count = 0;
  const auto [stop, failure] = std::from_chars(cell.data(), cell.data() + cell.size(), count);
  const std::int64_t seconds = count / (kNanosPerSecond / unit_ns);
  if (failure != std::errc() || seconds < first_second || seconds > kLastSecond) {
    return std::nullopt;
  }
  std::string_view rest = cell.substr(stop - cell.data());
  std::int64_t fraction = 0;
  if (!rest.empty()) {
    if (!(take_prefix(rest, ".") || take_prefix(rest, ",")) || !is_digits(rest)) {
      return std::nullopt;
    }
    std::int64_t place = unit_ns;
    for (const char digit : rest) fraction += (digit - '0') * (place /= 10);
  }
  return count * unit_ns + (cell.starts_with('-') ? -fraction : fraction);
}

// To the second, as a spreadsheet shows it. Before day 61 they count a 29 February 1900.
Nanos parse_day_number(std::string_view cell) {
  constexpr double kDayOf1970 = 25'569;
  const std::optional<double> days = parse_number(cell, cell.find(',') == kNowhere ? '.' : ',');
  if (!days || *days < 61 || *days > 73'000) return std::nullopt;
  return std::llround((*days - kDayOf1970) * 86'400) * kNanosPerSecond;
}

// 0 for a format that is no epoch.
std::int64_t epoch_unit_ns(TimeFormat format) {
  switch (format) {
    case TimeFormat::kEpochSeconds:
      return kNanosPerSecond;
    case TimeFormat::kEpochMillis:
      return 1'000'000;
    case TimeFormat::kEpochMicros:
      return 1000;
    case TimeFormat::kEpochNanos:
      return 1;
    default:
      return 0;
  }
}

Status unreadable(std::string_view cell) {
  if (!is_number(cell) || cell.size() == 8) {
    return fault("the time ", excerpt(cell),
                 " is no date in the file's order (data.time_format), such as 2024-01-31 14:30:00");
  }
  if (cell.find_first_of("eE") != kNowhere) {
    return fault("the time ", excerpt(cell),
                 " has lost digits, as spreadsheets round long numbers");
  }
  return fault("the time ", excerpt(cell), " is no epoch from 1973 to 2100 (say what it counts",
               " with data.time_format: epoch_s, epoch_ms, epoch_us, epoch_ns or excel)");
}

}  // namespace

Nanos parse_epoch(std::string_view cell) {
  constexpr std::int64_t kMarch1973 = 100'000'000;
  std::string digits;  // of a count that a spreadsheet has put in groups
  if (const std::size_t first = leading_digits(cell); first < 9) {
    if (first > 3 || cell.size() < 11 || is_digit(cell[cell.size() - 4]) || !is_number(cell)) {
      return std::nullopt;
    }
    if (cell[first] != cell[cell.size() - 4]) return std::nullopt;
    std::ranges::copy_if(cell, std::back_inserter(digits), is_digit);
    cell = digits;
  }
  // Seconds have 9 or 10 digits, and each finer unit three more.
  constexpr std::array<std::int64_t, 4> kUnits = {kNanosPerSecond, 1'000'000, 1000, 1};
  const std::size_t unit = (leading_digits(cell) - 9) / 3;
  return unit < kUnits.size() ? parse_count(cell, kUnits[unit], kMarch1973) : std::nullopt;
}

bool looks_like_time(std::string_view cell) {
  if (parse_epoch(cell)) return true;
  const std::optional<WrittenTime> time = scan_time(cell);
  return time &&
         (time->date.days(TimeFormat::kYearFirst) || time->date.days(TimeFormat::kDayFirst) ||
          time->date.days(TimeFormat::kMonthFirst));
}

void TimeReader::Hour::remember(std::string_view cell, std::int64_t time_ns) {
  end_ = 0;
  colon_ = cell.find(':');
  // The colon may be an offset's, and a zone's offset may change within the hour.
  if (colon_ == kNowhere || colon_ < 3 ||
      cell.substr(colon_ - 3, 3).find_first_of("+-") != kNowhere ||
      cell.find('/', colon_) != kNowhere) {
    return;
  }
  cell_ = cell;
  end_ = colon_ + (cell.substr(colon_ + 3).starts_with(':') ? 6 : 3);
  start_ns_ = 0;
  const Nanos past_hour = time_of(cell);
  if (!past_hour) end_ = 0;
  start_ns_ = time_ns - past_hour.value_or(0);
}

inline Nanos TimeReader::Hour::time_of(std::string_view cell) const {
  if (end_ == 0 || cell.size() != cell_.size()) return std::nullopt;
  std::int64_t seconds = 0;
  for (std::size_t at = colon_, unit = 60; at < end_; at += 3, unit = 1) {
    const auto tens = static_cast<unsigned>(cell[at + 1] - '0');
    const auto ones = static_cast<unsigned>(cell[at + 2] - '0');
    if (cell[at] != ':' || tens > 5 || ones > 9) return std::nullopt;
    seconds += (10 * tens + ones) * unit;
  }
  const std::string_view known = cell_;
  if (!cell.starts_with(known.substr(0, colon_)) || !cell.ends_with(known.substr(end_))) {
    return std::nullopt;
  }
  return start_ns_ + seconds * kNanosPerSecond;
}

Result<std::int64_t> TimeReader::read(std::string_view cell) {
  if (const Nanos time_ns = hour_.time_of(cell)) return follow(*time_ns);
  ML_ASSIGN_OR_RETURN(const std::int64_t time_ns, instant(cell, std::nullopt));
  if (!rules_.zone) hour_.remember(cell, time_ns);
  return follow(time_ns);
}

Result<std::int64_t> TimeReader::read(std::string_view date, std::string_view clock) {
  ML_ASSIGN_OR_RETURN(const std::int64_t time_ns, instant(date, clock));
  return follow(time_ns);
}

bool TimeReader::append(const TimeReader& later) {
  const auto is_near = [&](std::int64_t day) { return follows_in_century(day); };
  if (later.guessed_hour_ || !std::ranges::all_of(later.unchecked_days_, is_near)) return false;
  if (later.last_) follow(*later.last_);
  if (later.newest_first_.has_value()) newest_first_ = later.newest_first_;
  hour_ = later.hour_;
  return true;
}

bool TimeReader::follows_in_century(std::int64_t day) {
  if (last_) return std::abs(day - *last_ / kNanosPerDay) <= kDaysOfHalfACentury;
  if (unchecked_days_.empty() || unchecked_days_.back() != day) unchecked_days_.push_back(day);
  return true;
}

std::int64_t TimeReader::follow(std::int64_t time_ns) {
  if (last_ && time_ns != *last_) newest_first_ = time_ns < *last_;
  last_ = time_ns;
  return time_ns;
}

Result<std::int64_t> TimeReader::instant(std::string_view cell,
                                         std::optional<std::string_view> clock) {
  Nanos wall_ns;
  WrittenClock written;
  if (rules_.format == TimeFormat::kSpreadsheet) {
    wall_ns = parse_day_number(cell);
  } else if (const std::int64_t unit_ns = epoch_unit_ns(rules_.format); unit_ns > 0) {
    if (const Nanos epoch = parse_count(cell, unit_ns, kFirstSecond); epoch && !clock)
      return *epoch;
  } else if (const Nanos epoch = parse_epoch(cell);
             epoch && !clock && rules_.format != TimeFormat::kYearFirst) {
    return *epoch;
  } else if (const std::optional<WrittenTime> time = scan_time(cell)) {
    if (const Nanos days = time->date.days(rules_.format)) wall_ns = *days * kNanosPerDay;
    written = time->clock;
    if (time->date.shape == WrittenDate::Shape::kShortYear && wall_ns &&
        !follows_in_century(*wall_ns / kNanosPerDay)) {
      return fault("the century of ", excerpt(cell), " is in doubt (write years with four digits)");
    }
  }
  if (!wall_ns) return unreadable(cell);

  std::string padded;  // outlives `written`, which may view it
  if (clock) {
    if (is_digits(*clock) && clock->size() < rules_.clock_digits) {
      padded.assign(rules_.clock_digits - clock->size(), '0');
    }
    const std::optional<WrittenClock> own = scan_clock(padded.append(*clock));
    const bool other_width = is_digits(padded) && padded.size() != rules_.clock_digits;
    if (!own || other_width) return fault("the time of day ", excerpt(*clock), " is unreadable");
    if (own->offset_ns || !own->zone.empty()) written = *own;
    written.nanos = own->nanos;
  }
  return from_wall(*wall_ns + written.nanos, written);
}

Result<std::int64_t> TimeReader::from_wall(std::int64_t wall_ns, const WrittenClock& clock) {
  if (clock.offset_ns) return wall_ns - *clock.offset_ns;
  if (clock.zone.find('/') != kNowhere) {
    const Result<absl::TimeZone> zone = load_zone("", std::string(clock.zone));
    if (!zone.ok()) return fault("there is no zone ", excerpt(clock.zone));
    return in_zone(wall_ns, *zone);
  }
  if (rules_.zone) return in_zone(wall_ns, *rules_.zone);
  if (clock.zone.empty()) return wall_ns;
  return fault("the zone ", excerpt(clock.zone),
               " has several meanings (name it with data.timezone, such as America/New_York)");
}

Result<std::int64_t> TimeReader::in_zone(std::int64_t wall_ns, absl::TimeZone zone) {
  const absl::Time wall = absl::FromUnixNanos(wall_ns);
  const absl::CivilSecond civil = absl::ToCivilSecond(wall, absl::UTCTimeZone());
  const absl::Duration fraction = wall - absl::FromCivil(civil, absl::UTCTimeZone());
  const absl::TimeZone::TimeInfo found = zone.At(civil);
  const std::int64_t earlier = absl::ToUnixNanos(found.pre + fraction);
  const std::int64_t later = absl::ToUnixNanos(found.post + fraction);
  if (found.kind == absl::TimeZone::TimeInfo::SKIPPED) {
    if (wall_ns % kNanosPerDay == 0) return earlier;  // a date, where clocks change at midnight
    return fault("the clocks of ", zone.name(), " skip ", absl::FormatCivilTime(civil));
  }
  guessed_hour_ = guessed_hour_ || (earlier != later && !newest_first_.has_value());
  if (!last_) return earlier;
  const std::int64_t min_step = rules_.times_repeat ? 0 : 1;
  if (newest_first_.value_or(false)) return later <= *last_ - min_step ? later : earlier;
  return earlier >= *last_ + min_step ? earlier : later;
}

}  // namespace ml::data
