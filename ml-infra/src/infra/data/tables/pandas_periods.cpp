#include "infra/data/tables/pandas_periods.hpp"

#include <algorithm>

#include "infra/data/cells/names.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {

std::optional<absl::CivilSecond> start_of_period(std::string_view frequency, std::int64_t ordinal) {
  constexpr std::int64_t kMaxOrdinal = 1LL << 40U;
  if (ordinal < -kMaxOrdinal || ordinal > kMaxOrdinal) return std::nullopt;
  frequency.remove_prefix(leading_digits(frequency));  // a multiple still counts in its unit
  const std::string_view unit = frequency.substr(0, frequency.find('-'));
  const std::string_view end = frequency.substr(std::min(unit.size() + 1, frequency.size()));
  const auto day = [](std::int64_t days) { return absl::CivilDay(1970) + days; };
  const auto month = [](std::int64_t months) { return absl::CivilMonth(1970) + months; };

  if (unit == "s" || unit == "S") return absl::CivilSecond(1970) + ordinal;
  if (unit == "min" || unit == "T") return absl::CivilMinute(1970) + ordinal;
  if (unit == "h" || unit == "H") return absl::CivilHour(1970) + ordinal;
  if (unit == "D") return day(ordinal);
  if (unit == "M") return month(ordinal);
  if (unit == "Q") return month((3 * ordinal) + month_named(end) - 12);
  if (unit == "Y" || unit == "A") return month((12 * ordinal) + month_named(end) - 12);
  if (unit == "B") {
    const std::int64_t weekday = (((ordinal + 3) % 5) + 5) % 5;  // 1970 began on a Thursday
    return day(((ordinal + 3 - weekday) / 5 * 7) + weekday - 3);
  }
  const std::size_t last_day = std::string_view("SUNMONTUEWEDTHUFRISAT").find(end);
  if (unit != "W" || last_day == kNowhere) return std::nullopt;
  return day((7 * ordinal) + static_cast<std::int64_t>(last_day / 3) - 10);
}

}  // namespace ml::data
