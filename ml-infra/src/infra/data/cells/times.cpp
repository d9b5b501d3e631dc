#include "infra/data/cells/times.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/detail/zone.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

using Nanos = std::optional<std::int64_t>;

// 1900 and 2100. The difference of two such times fits in 64 bits.
constexpr std::int64_t kFirstSecond = -2'208'988'800;
constexpr std::int64_t kLastSecond = 4'102'444'800;
constexpr std::int64_t kMarch1973 = 100'000'000;
constexpr std::int64_t kDaysOfHalfACentury = 18'262;

// In the order of TimeFormat.
constexpr std::array<std::int64_t, 4> kEpochUnitsNs = {kNanosPerSecond, 1'000'000, 1000, 1};

bool is_epoch(std::int64_t count, std::int64_t unit_ns, std::int64_t first_second) {
  std::int64_t time_ns = 0;
  return !__builtin_mul_overflow(count, unit_ns, &time_ns) &&
         time_ns >= first_second * kNanosPerSecond && time_ns < (kLastSecond + 1) * kNanosPerSecond;
}

Nanos parse_count(std::string_view cell, std::int64_t unit_ns, std::int64_t first_second) {
  std::int64_t count = 0;
  const auto [stop, failure] = std::from_chars(cell.data(), cell.data() + cell.size(), count);
  if (failure != std::errc() || !is_epoch(count, unit_ns, first_second)) return std::nullopt;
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
  const auto unit =
      static_cast<std::size_t>(format) - static_cast<std::size_t>(TimeFormat::kEpochSeconds);
  return unit < kEpochUnitsNs.size() ? kEpochUnitsNs[unit] : 0;
}

// A typed count of the unit that `format` names, or else of the one that its size shows.
Nanos typed_epoch(const TypedValue& value, TimeFormat format) {
  const auto* whole = std::get_if<std::int64_t>(&value);
  if (whole == nullptr || format == TimeFormat::kYearFirst || format == TimeFormat::kSpreadsheet) {
    return std::nullopt;
  }
  if (const std::int64_t unit_ns = epoch_unit_ns(format); unit_ns > 0) {
    return is_epoch(*whole, unit_ns, kFirstSecond) ? Nanos(*whole * unit_ns) : std::nullopt;
  }
  for (const std::int64_t unit_ns : kEpochUnitsNs) {
    if (is_epoch(*whole, unit_ns, kMarch1973)) return *whole * unit_ns;
  }
  return std::nullopt;
}

// From 1700 to 2199, as a written date.
Nanos wall_nanos(const Timestamp& time) {
  constexpr std::int64_t kSecondOf1700 = -8'520'336'000;
  constexpr std::int64_t kSecondOf2200 = 7'258'118'400;
  if (time.count < kSecondOf1700 * time.per_second ||
      time.count >= kSecondOf2200 * time.per_second) {
    return std::nullopt;
  }
  return time.count * (kNanosPerSecond / time.per_second);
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
  const std::size_t unit = (leading_digits(cell) - 9) / 3;
  return unit < kEpochUnitsNs.size() ? parse_count(cell, kEpochUnitsNs[unit], kMarch1973)
                                     : std::nullopt;
}

bool looks_like_time(std::string_view cell) {
  if (parse_epoch(cell)) return true;
  const std::optional<WrittenTime> time = scan_time(cell);
  return time && std::ranges::any_of(kDateOrders, [date = time->date](TimeFormat order) {
           return date.days(order).has_value();
         });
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

Result<std::int64_t> TimeReader::read(std::string_view cell,
                                      std::optional<std::string_view> clock) {
  if (const Nanos time_ns = hour_.time_of(cell); time_ns && !clock) return advance_to(*time_ns);
  ML_ASSIGN_OR_RETURN(const std::int64_t time_ns, instant(cell, clock));
  if (!rules_.zone && !clock) hour_.remember(cell, time_ns);
  return advance_to(time_ns);
}

Result<std::int64_t> TimeReader::read(const TypedCell& cell,
                                      std::optional<std::string_view> clock) {
  ML_ASSIGN_OR_RETURN(const std::int64_t time_ns, instant(cell, clock));
  return advance_to(time_ns);
}

bool TimeReader::append(const TimeReader& later) {
  const auto is_near = [&](std::int64_t day) { return follows_in_century(day); };
  if (later.guessed_hour_ || !std::ranges::all_of(later.unchecked_days_, is_near)) return false;
  if (later.last_) advance_to(*later.last_);
  if (later.newest_first_.has_value()) newest_first_ = later.newest_first_;
  hour_ = later.hour_;
  return true;
}

bool TimeReader::follows_in_century(std::int64_t day) {
  if (last_) return std::abs(day - *last_ / kNanosPerDay) <= kDaysOfHalfACentury;
  if (unchecked_days_.empty() || unchecked_days_.back() != day) unchecked_days_.push_back(day);
  return true;
}

std::int64_t TimeReader::advance_to(std::int64_t time_ns) {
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
  return on_day(*wall_ns, written, clock);
}

Result<std::int64_t> TimeReader::instant(const TypedCell& cell,
                                         std::optional<std::string_view> clock) {
  if (const Nanos epoch = typed_epoch(cell.value(), rules_.format); epoch && !clock) return *epoch;
  const auto* time = std::get_if<Timestamp>(&cell.value());
  // The digits say what 20240102 or 1704187800.25 is.
  if (time == nullptr) return instant(cell.text(), clock);
  const Nanos wall_ns = wall_nanos(*time);
  if (!wall_ns || rules_.format == TimeFormat::kSpreadsheet || epoch_unit_ns(rules_.format) > 0) {
    return unreadable(cell.text());
  }
  const WrittenClock written{.nanos = ((*wall_ns % kNanosPerDay) + kNanosPerDay) % kNanosPerDay,
                             .offset_ns = time->is_utc ? Nanos(0) : std::nullopt};
  return on_day(*wall_ns - written.nanos, written, clock);
}

// A `clock` of its own replaces the time of day that was written with the date.
Result<std::int64_t> TimeReader::on_day(std::int64_t midnight_ns, WrittenClock written,
                                        std::optional<std::string_view> clock) {
  std::string padded;  // which `written` may come to view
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
  return from_wall(midnight_ns + written.nanos, written);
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
