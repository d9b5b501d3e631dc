#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ml {

inline constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr std::int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

struct Bar {
  std::int64_t time_ns = 0;  // since 1970-01-01T00:00:00Z
  double open = 0;
  double high = 0;
  double low = 0;
  double close = 0;
  double volume = 0;  // in the unit that data.volume_unit names; 0 where it is unknown

  bool operator==(const Bar&) const = default;
};

// Oldest first, with times that strictly increase.
using Bars = std::vector<Bar>;

// A further number for each bar, such as a spread or a signal of the user's own.
struct BarColumn {
  std::string name;
  std::vector<double> values;  // [bars], NaN where there is none

  bool operator==(const BarColumn&) const = default;
};

using BarColumns = std::vector<BarColumn>;

// Columns that the reader adds of its own. The first holds each price over the price as it traded,
// where bars were adjusted. The second holds the part of a joined bar's payments that fell due
// after its start. The third holds the ask less the bid at each close, where the data has quotes.
inline constexpr const char* kAdjustmentColumn = "(adjustment)";
inline constexpr const char* kPaidWithinColumn = "(paid within)";
inline constexpr const char* kQuotedSpreadColumn = "(quoted spread)";

// Empty where there is none of that name.
std::span<const double> values_of(const BarColumns& columns, std::string_view name);

// Why no market could have made this bar ("high 101.2 is below low 103.5"), or nothing.
std::optional<std::string> why_impossible(const Bar& bar);

// "2025-01-01T00:00:00Z", with a fraction of a second only where there is one.
std::string format_time(std::int64_t time_ns);

double seconds_between(const Bar& earlier, const Bar& later);

// The median time from one bar to the next. 0 for fewer than two bars.
double typical_interval_s(std::span<const Bar> bars);

// How many bars a year holds, given the hours and days on which these trade: about 6,552 for
// 15-minute bars of US equities, and 8,766 for hourly ones that never stop. 0 for fewer than two.
double periods_per_year(std::span<const Bar> bars);

}  // namespace ml
