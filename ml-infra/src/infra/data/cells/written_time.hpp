#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <ml/infra/data/data_options.hpp>

// Dates and times of day, taken apart as far as one cell allows.
namespace ml::data {

inline constexpr std::array kDateOrders = {TimeFormat::kDayFirst, TimeFormat::kMonthFirst,
                                           TimeFormat::kYearFirst};

struct WrittenDate {
  enum class Shape : std::uint8_t {
    kSettled,    // the fields are year, month and day
    kYearLast,   // 01/02/2024
    kShortYear,  // 01/02/24
  };

  std::array<int, 3> fields{};
  Shape shape = Shape::kSettled;

  bool operator==(const WrittenDate&) const = default;

  // Since 1970. Empty if there is no such day from 1700 to 2199, or if the date needs an order and
  // `order` is none. Years of two digits run from 1940 to 2039.
  std::optional<std::int64_t> days(TimeFormat order) const;
};

struct WrittenClock {
  std::int64_t nanos = 0;                 // since midnight
  std::optional<std::int64_t> offset_ns;  // east of Greenwich
  std::string_view zone;                  // a name in place of an offset: EST, US/Eastern
};

struct WrittenTime {
  WrittenDate date;
  WrittenClock clock;
};

// 2024-01-31T14:30:00Z, 1/31/24 2:30 PM, Jan 31, 2024, 20240131 143000, 202401311430
std::optional<WrittenTime> scan_time(std::string_view cell);

// 9:30, 09:30:00.250+01:00, 09-AM, 093000, 0930
std::optional<WrittenClock> scan_clock(std::string_view cell);

}  // namespace ml::data
