#pragma once

#include <cstdint>
#include <optional>

#include <ml/base/market/execution/fills.hpp>
#include <ml/runtime/input.hpp>

// What a broker reports and what it is sent, for one instrument as for a portfolio.
namespace ml::runtime {

// `is_first` for the first account that a trader hears of.
Status check_equity(double equity, double lowest_equity, bool is_first);
Status check_fill(const Trade& fill);
Status check_position(double units);

// What a broker holds beyond the sum of its fills, once it has stated a position.
double unreported_units(double stated, double by_fills);
// The same after a fill, which may be the one that was missing.
double unreported_after(double unreported, const Trade& fill);

// An order cut down to what surely reduces the position.
double reducing_only(double units, double held, double unreported);

// In whole lots that read exactly. A position that is off the lot can still be closed whole.
double in_exact_lots(double units, double held, double lot);

// On the side of the tick that is no worse than asked for. 0 for a market order.
double limit_price_of(const Order<double>& order, const Rules<double>& rules,
                      const MarketBar<double>& now);

}  // namespace ml::runtime
