#include "infra/data/cells/written_time.hpp"

#include <algorithm>
#include <chrono>

#include <absl/strings/ascii.h>

#include <ml/base/market/data/bars.hpp>

#include "infra/data/cells/names.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

using Shape = WrittenDate::Shape;

// Takes a cell apart from the left. After one failure, done() stays false.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return valid_ && rest_.empty(); }
  void require(bool condition) { valid_ = valid_ && condition; }
  std::string_view rest() const { return rest_; }
  std::size_t digits_ahead() const { return leading_digits(rest_); }
  bool take(std::string_view word) { return take_prefix(rest_, word); }

  // One of the letters, or 0.
  char take_any(std::string_view letters) {
    if (rest_.empty() || std::ranges::count(letters, rest_[0]) == 0) return 0;
    const char letter = rest_[0];
    rest_.remove_prefix(1);
    return letter;
  }

  void skip_spaces() {
    while (take(" ") || take(kNoBreakSpace) || take(kNarrowSpace)) {
    }
  }

  std::string_view word() {
    const std::string_view word =
        rest_.substr(0, std::ranges::find_if_not(rest_, is_letter) - rest_.begin());
    take(word);
    return word;
  }

  int number(std::size_t min_digits, std::size_t max_digits) {
    int value = 0;
    std::size_t count = 0;
    for (; count < max_digits && starts_with_digit(rest_); ++count) {
      value = value * 10 + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    require(count >= min_digits);
    return value;
  }

  // The digits ahead as a fraction of a second, in nanoseconds, rounded down.
  std::int64_t fraction() {
    std::int64_t nanos = 0;
    for (std::int64_t unit = kNanosPerSecond / 10; starts_with_digit(rest_); unit /= 10) {
      nanos += number(1, 1) * unit;
    }
    return nanos;
  }

 private:
  std::string_view rest_;
  bool valid_ = true;
};

int full_year(int two_digits) { return two_digits + (two_digits < 40 ? 2000 : 1900); }

// A number or a month's name.
struct Field {
  int value = 0;
  std::size_t digits = 0;  // 0 for a name
};

Field scan_field(Scanner& scanner) {
  const std::size_t digits = scanner.digits_ahead();
  if (digits > 0) return {.value = scanner.number(1, 4), .digits = digits};
  const int month = month_named(scanner.word());
  scanner.require(month > 0);
  return {.value = month};
}

void skip_date_mark(Scanner& scanner) {
  const std::size_t before = scanner.rest().size();
  if (!scanner.take("年") && !scanner.take("月")) scanner.take_any("-/.,");
  if (!starts_with_digit(scanner.rest())) scanner.skip_spaces();
  scanner.require(scanner.rest().size() < before);
}

WrittenDate scan_fields(Scanner& scanner) {
  const Field first = scan_field(scanner);
  if (first.digits == 4 && scanner.take("Q")) {  // 2024Q3
    return {.fields = {first.value, (3 * scanner.number(1, 1)) - 2, 1}};
  }
  const bool has_dash = scanner.rest().starts_with('-');  // 2024.01 is a number
  skip_date_mark(scanner);
  const Field second = scan_field(scanner);
  if (scanner.rest().empty()) {  // 2024-01, Jan 2024
    const bool year_first = first.digits == 4 && has_dash && second.digits == 2;
    scanner.require(year_first || (first.digits == 0 && second.digits == 4));
    return {
        .fields = {std::max(first.value, second.value), std::min(first.value, second.value), 1}};
  }
  skip_date_mark(scanner);
  const Field third = scan_field(scanner);
  scanner.require(second.digits <= 2 && third.digits > 0);
  if (first.digits == 4) {
    scanner.require(third.digits <= 2);
    if (!scanner.take("日")) scanner.take(".");
    return {.fields = {first.value, second.value, third.value}};
  }
  const int year = third.digits == 4 ? third.value : full_year(third.value);
  scanner.require(first.digits <= 2 && (third.digits == 2 || third.digits == 4));
  if (second.digits == 0) return {.fields = {year, second.value, first.value}};
  if (first.digits == 0) return {.fields = {year, first.value, second.value}};
  return {.fields = {first.value, second.value, third.value},
          .shape = third.digits == 4 ? Shape::kYearLast : Shape::kShortYear};
}

WrittenDate scan_date(Scanner& scanner) {
  const std::size_t digits = scanner.digits_ahead();
  if (digits == 6 || digits >= 8) {
    const std::size_t first = digits == 6 ? 2 : 4;
    return {.fields = {scanner.number(first, first), scanner.number(2, 2), scanner.number(2, 2)},
            .shape = digits == 6 ? Shape::kShortYear : Shape::kSettled};
  }
  if (Scanner ahead = scanner; digits == 0 && is_weekday(ahead.word())) {
    skip_date_mark(ahead);
    scanner = ahead;
  }
  return scan_fields(scanner);
}

// The hour of the day, after an optional AM or PM.
std::optional<int> scan_half_of_day(Scanner& scanner, int hour) {
  Scanner ahead = scanner;
  ahead.take("-");
  ahead.skip_spaces();
  const char half = ahead.take_any("AaPp");
  if (half == 0 || (ahead.take_any("Mm") == 0 && !ahead.take(".m."))) return std::nullopt;
  if (!ahead.word().empty()) return std::nullopt;  // America/New_York
  scanner = ahead;
  scanner.require(hour >= 1 && hour <= 12);
  return hour % 12 + (absl::ascii_tolower(half) == 'p' ? 12 : 0);
}

// As in "+0530 (India Standard Time)", "+01:00[Europe/Paris]" and "-0500 EST".
void skip_name_of_offset(Scanner& scanner) {
  const std::string_view name = scanner.rest();
  const bool is_set_off = name.starts_with(' ') || name.starts_with('[');
  if (is_set_off && name.find_first_of("0123456789:,;") == kNowhere) scanner.take(name);
}

// By its letters alone.
bool is_zone_name(std::string_view text) {
  return !text.empty() && absl::ascii_isalpha(text[0]) && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/_+-").find(c) != kNowhere;
  });
}

void scan_zone(Scanner& scanner, WrittenClock& clock) {
  scanner.skip_spaces();
  if (scanner.take("UTC") || scanner.take("GMT") || scanner.take_any("Zz") != 0) {
    clock.offset_ns = 0;
  }
  if (const char sign = scanner.take_any("+-"); sign != 0) {
    const int hours = scanner.number(1, 2);
    const int minutes = scanner.take(":") || scanner.digits_ahead() > 0 ? scanner.number(2, 2) : 0;
    scanner.require(hours <= 14 && minutes < 60);
    clock.offset_ns = (sign == '-' ? -60 : 60) * (hours * 60 + minutes) * kNanosPerSecond;
    skip_name_of_offset(scanner);
  } else if (!clock.offset_ns) {
    clock.zone = scanner.rest();
    scanner.take(clock.zone);
    scanner.require(clock.zone.empty() || is_zone_name(clock.zone));
  }
}

WrittenClock scan_time_of_day(Scanner& scanner) {
  const std::size_t digits = scanner.digits_ahead();
  const bool compact = digits > 2;
  scanner.require(!compact || digits == 4 || digits == 6 || digits == 9);
  const int hour = scanner.number(1, 2);
  const char mark = compact ? '\0' : scanner.take_any(":.");
  const int minute = compact || mark != 0 ? scanner.number(2, 2) : 0;
  const bool has_seconds = digits > 4 || (mark != 0 && scanner.take({&mark, 1}));
  const int second = has_seconds ? scanner.number(2, 2) : 0;
  const bool has_fraction = digits == 9 || (has_seconds && scanner.take_any(".,") != 0);
  WrittenClock clock{.nanos = has_fraction ? scanner.fraction() : 0};
  const bool is_last = scanner.rest().empty();
  const int hour_of_day = is_last ? hour : scan_half_of_day(scanner, hour).value_or(hour);
  // 9.30 could be a fraction of an hour.
  scanner.require(hour < 24 && minute < 60 && second < 60 && (mark != '.' || has_seconds));
  clock.nanos += (hour_of_day * 3600 + minute * 60 + second) * kNanosPerSecond;
  if (!is_last) scan_zone(scanner, clock);
  return clock;
}

}  // namespace

std::optional<std::int64_t> WrittenDate::days(TimeFormat order) const {
  auto [year, month, day] = fields;
  if (shape != Shape::kSettled) {
    if (order == TimeFormat::kDayFirst || order == TimeFormat::kMonthFirst) {
      std::swap(year, day);
      if (order == TimeFormat::kMonthFirst) std::swap(month, day);
    } else if (order != TimeFormat::kYearFirst || shape == Shape::kYearLast) {
      return std::nullopt;
    }
    if (shape == Shape::kShortYear) year = full_year(year);
  }
  if (year < 1700 || year >= 2200 || month < 1 || month > 12 || day > 31) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<WrittenTime> scan_time(std::string_view cell) {
  Scanner scanner(cell);
  const std::size_t digits = scanner.digits_ahead();
  WrittenTime time{.date = scan_date(scanner)};
  if (scanner.take("/")) {
    scan_date(scanner);  // the last day of a week, as pandas writes one
  } else if (!scanner.rest().empty()) {
    const std::size_t before = scanner.rest().size();
    if (digits <= 8) scanner.take_any(digits == 8 ? "Tt_,-" : "Tt_,");
    if (!starts_with_digit(scanner.rest())) scanner.skip_spaces();
    scanner.require(digits > 8 ? digits == cell.size() : scanner.rest().size() < before);
    time.clock = scan_time_of_day(scanner);
  }
  return scanner.done() ? std::optional(time) : std::nullopt;
}

std::optional<WrittenClock> scan_clock(std::string_view cell) {
  Scanner scanner(cell);
  const WrittenClock clock = scan_time_of_day(scanner);
  return scanner.done() ? std::optional(clock) : std::nullopt;
}

}  // namespace ml::data
