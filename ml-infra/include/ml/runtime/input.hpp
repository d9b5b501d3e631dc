#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include <ml/base/market/detail/column_stream.hpp>

// What a trading system tells the runtime at each bar's close.
namespace ml::runtime {

struct Input {
  Bar bar;                        // stamped at its start
  std::span<const double> extra;  // a value for each of the bundle's extra features
  Quotes quotes;                  // where the bundle names columns for them
  std::int64_t now_ns = 0;  // the caller's clock, by which the bar's age is checked; 0 for none
};

struct Trade {
  double units = 0;  // negative for a sale
  double price = 0;
  bool forced = false;  // by a session's close or a loss limit, and not by the last order
};

struct Account {
  double equity = 0;  // at this close

  // Since the last decision, in order. At the first, the position that is already open.
  std::span<const Trade> fills;

  // During the bar, for the loss limits. NaN values the position at the bar's worst price.
  double lowest_equity = std::numeric_limits<double>::quiet_NaN();

  // What the broker says is held after those fills. While that is not their sum, no order adds
  // risk. At the first decision it can stand for them.
  std::optional<double> position;
};

}  // namespace ml::runtime
