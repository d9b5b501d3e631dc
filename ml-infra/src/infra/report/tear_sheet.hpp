#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>

// The figures of a tear sheet. `returns` are simple ones, and `times_ns` has one entry more: the
// first bar, and then the bar with which each return ends.
namespace ml::report {

struct YearReturns {
  std::array<std::optional<double>, 12> months;
  double total = 0;
};

// By the year and the month in UTC.
std::map<std::int64_t, YearReturns> returns_by_month(std::span<const double> returns,
                                                     std::span<const std::int64_t> times_ns);

struct RollingFigures {
  std::vector<double> sharpe;  // yearly, like the next; NaN where nothing varied
  std::vector<double> volatility;
};

// For each `window` returns in a row.
RollingFigures rolling_figures(std::span<const double> returns, std::size_t window,
                               double periods_per_year);

// Each of its places is an index into the times.
struct Drawdown {
  double depth = 0;  // negative
  std::size_t peak = 0;
  std::size_t trough = 0;
  std::optional<std::size_t> recovery;
};

// From one peak of the equity to the next, the deepest first.
std::vector<Drawdown> drawdowns_of(std::span<const double> returns);

// The closes for which each position was held before it was closed or changed sides, sorted. One
// that is still open counts as it stands.
struct HoldingTimes {
  std::vector<std::int64_t> longs;
  std::vector<std::int64_t> shorts;
};

HoldingTimes holding_times(std::span<const InstrumentRecord> instruments);

struct FillCounts {
  std::int64_t orders = 0;
  std::int64_t whole = 0;
  std::int64_t partial = 0;
};

// By OrderType, and without the orders that a limit or a session's end forced.
std::array<FillCounts, kOrderTypes> fill_counts(std::span<const OrderRecord> orders);

}  // namespace ml::report
