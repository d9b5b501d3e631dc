#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ml {

class OptionSet;

enum class OnBadRow : std::uint8_t { kError, kDrop };
enum class RowKind : std::uint8_t { kAuto, kBars, kTrades, kQuotes };
enum class DecimalMark : std::uint8_t { kAuto, kPoint, kComma };
enum class Stamp : std::uint8_t { kStart, kEnd };

enum class TimeFormat : std::uint8_t {
  kAuto,
  kYearFirst,
  kDayFirst,
  kMonthFirst,
  kEpochSeconds,
  kEpochMillis,
  kEpochMicros,
  kEpochNanos,
  kSpreadsheet,  // days since 30 December 1899
};

// Each is a column's name, its number from 1, or "none". An empty one is found from the content.
struct ColumnOptions {
  std::string time;
  std::string clock;
  std::string open;
  std::string high;
  std::string low;
  std::string close;
  std::string volume;
  std::string adjusted_close;
  std::string symbol;
  std::string contract;
  std::string split;
  std::string bid;
  std::string ask;
  std::string bid_size;
  std::string ask_size;
};

struct DataLimits {
  std::int64_t line_bytes = std::int64_t{1} << 20U;
  int columns = 10'000;
  int json_depth = 32;
  std::int64_t json_bytes = std::int64_t{256} << 20U;
  std::int64_t unpacked_bytes = std::int64_t{32} << 30U;
  int unpacked_ratio = 200;
};

// What a longer bar takes of the values of its parts.
enum class Aggregation : std::uint8_t {
  kLast,
  kSum,   // of payments; the first such column also gives kPaidWithinColumn
  kMean,  // of a rate that stays in force until the next
};

// A further column of numbers to read.
struct ExtraColumn {
  std::string name;
  Aggregation aggregation = Aggregation::kLast;
  bool holds_exposures = false;  // which are refused in a file that starts with the newest row
};

// declare() describes each field.
struct DataOptions {
  std::string symbol;
  OnBadRow on_bad_row = OnBadRow::kError;
  std::vector<std::string> extra_features;
  std::string interval;
  bool adjust = true;

  RowKind rows = RowKind::kAuto;
  TimeFormat time_format = TimeFormat::kAuto;
  std::string timezone;
  Stamp stamp = Stamp::kStart;
  DecimalMark decimal = DecimalMark::kAuto;
  std::optional<double> price_divisor;
  ColumnOptions columns;
  DataLimits limits;

  std::vector<std::string> trusted_features;
  std::string encoding;
  std::string sheet;
  bool check_moves = true;
  std::vector<std::string> symbols;
  std::vector<ExtraColumn> extra_columns;  // has no key: what needs a column adds it
};

void declare(OptionSet& set, DataOptions& options);

// The path that stands for standard input.
inline constexpr const char* kStandardInput = "-";

// One thing that the reader worked out, such as {"dates", "day first"}.
struct ReadingChoice {
  std::string topic;
  std::string choice;

  bool operator==(const ReadingChoice&) const = default;
};

}  // namespace ml
