#include "infra/data/cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/match.h>
#include <absl/time/civil_time.h>

#include <ml/base/market/bars.hpp>

#include "infra/data/text.hpp"

namespace ml::data {
namespace {

using Nanos = std::optional<std::int64_t>;

// Takes a cell apart from the left. After one failure, done() stays false.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return valid_ && rest_.empty(); }
  void require(bool condition) { valid_ = valid_ && condition; }

  bool take(std::string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  // One of the letters, as text, or nothing.
  std::string_view take_any(std::string_view letters) {
    const std::string_view first = rest_.substr(0, 1);
    return letters.find(first) != std::string_view::npos && take(first) ? first : "";
  }

  std::size_t digits_ahead() const {
    return std::ranges::find_if_not(rest_, is_digit) - rest_.begin();
  }

  std::int64_t number(std::size_t fewest_digits, std::size_t most_digits) {
    const std::string_view digits = rest_.substr(0, std::min(digits_ahead(), most_digits));
    std::int64_t value = 0;
    require(digits.size() >= fewest_digits &&
            std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc());
    rest_.remove_prefix(digits.size());
    return value;
  }

  // An optional fraction of `unit`, rounded down.
  std::int64_t fraction(std::int64_t unit) {
    if (take_any(".,").empty()) return 0;
    require(digits_ahead() > 0);
    std::int64_t value = 0;
    while (digits_ahead() > 0) {
      unit /= 10;
      value += number(1, 1) * unit;
    }
    return value;
  }

 private:
  std::string_view rest_;
  bool valid_ = true;
};

// Days since 1970, from 2024-01-31, 2024/1/31, 2024.01.31 or 20240131.
std::int64_t scan_date(Scanner& scanner) {
  const std::int64_t year = scanner.number(4, 4);
  const std::string_view mark = scanner.take_any("-/.");
  const std::size_t fewest = mark.empty() ? 2 : 1;
  const std::int64_t month = scanner.number(fewest, 2);
  scanner.require(scanner.take(mark));
  const std::int64_t day = scanner.number(fewest, 2);
  const absl::CivilDay date(year, month, day);
  scanner.require(year >= 1700 && year < 2200 && date.month() == month && date.day() == day);
  return date - absl::CivilDay(1970, 1, 1);
}

// Nanoseconds since midnight, from 9:30, 09:30:00.250 or 093000.
std::int64_t scan_clock(Scanner& scanner) {
  const bool compact = scanner.digits_ahead() == 6;
  const std::int64_t hour = scanner.number(1, 2);
  scanner.require(compact || scanner.take(":"));
  const std::int64_t minute = scanner.number(2, 2);
  const bool has_seconds = compact || scanner.take(":");
  const std::int64_t second = has_seconds ? scanner.number(2, 2) : 0;
  scanner.require(hour < 24 && minute < 60 && second < 60);
  return (hour * 3600 + minute * 60 + second) * kNanosPerSecond +
         (has_seconds ? scanner.fraction(kNanosPerSecond) : 0);
}

// Nanoseconds east of Greenwich, from nothing, Z, UTC, +01, +01:00 or GMT+0100.
std::int64_t scan_offset(Scanner& scanner) {
  scanner.take(" ");
  if (!scanner.take_any("Zz").empty()) return 0;
  if (!scanner.take("UTC")) scanner.take("GMT");
  const std::string_view sign = scanner.take_any("+-");
  if (sign.empty()) return 0;
  const std::int64_t hours = scanner.number(2, 2);
  const bool has_minutes = scanner.take(":") || scanner.digits_ahead() > 0;
  const std::int64_t minutes = has_minutes ? scanner.number(2, 2) : 0;
  scanner.require(hours <= 14 && minutes < 60);
  return (sign == "-" ? -60 : 60) * (hours * 60 + minutes) * kNanosPerSecond;
}

Nanos parse_calendar(std::string_view cell) {
  Scanner scanner(cell);
  const std::int64_t days = scan_date(scanner);
  std::int64_t since_midnight = 0;
  if (!scanner.take_any("Tt ").empty()) {
    since_midnight = scan_clock(scanner);
    since_midnight -= scan_offset(scanner);
  }
  return scanner.done() ? Nanos(days * kNanosPerDay + since_midnight) : std::nullopt;
}

// The years allowed span less than a factor of 1000, so the size of an epoch gives its unit.
Nanos parse_epoch(std::string_view cell) {
  constexpr std::int64_t kFirstSecond = 100'000'000;
  constexpr std::int64_t kLastSecond = 4'102'444'800;
  Scanner scanner(cell);
  const std::int64_t count = scanner.number(1, 19);
  for (std::int64_t unit = kNanosPerSecond; unit > 0; unit /= 1000) {
    const std::int64_t seconds = count / (kNanosPerSecond / unit);
    if (seconds < kFirstSecond || seconds > kLastSecond) continue;
    const std::int64_t time_ns = count * unit + scanner.fraction(unit);
    return scanner.done() ? Nanos(time_ns) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array kWords = {"", "null", "nan", "na", "n/a", "#n/a", "none", "-", "."};
  return !starts_with_digit(cell) && std::ranges::any_of(kWords, [&](const char* word) {
    return absl::EqualsIgnoreCase({cell.data(), cell.size()}, word);
  });
}

std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && starts_with_digit(cell.substr(1))) cell.remove_prefix(1);
  double value = 0;
  const auto [stop, failure] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  const bool whole = failure == std::errc() && stop == cell.data() + cell.size();
  return whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

Nanos parse_time(std::string_view cell) {
  const Nanos calendar = parse_calendar(cell);
  return calendar ? calendar : parse_epoch(cell);
}

bool is_clock(std::string_view cell) {
  const std::string_view hours = cell.substr(0, cell.find(':'));
  return is_digits(hours) && hours.size() <= 6;
}

}  // namespace ml::data
