#include "runtime/broker.hpp"

#include <algorithm>
#include <cmath>

namespace ml::runtime {
namespace {

// So that no sum or product overflows.
bool is_usable(double value) { return std::abs(value) <= 1e30; }

// A whole `count` of steps. 3 / 10 is the number that reads 0.3, and 3 * 0.1 is not.
double exact_multiple(double count, double step) {
  const double in_one = std::round(1 / step);
  return std::abs((in_one * step) - 1) < 1e-12 ? count / in_one : count * step;
}

}  // namespace

Status check_equity(double equity, double lowest_equity, bool is_first) {
  if (is_usable(equity) && equity != 0 && (!is_first || equity > 0) && !std::isinf(lowest_equity))
    return ok();
  return error(ErrorKind::kData, "the equity must be finite, not 0, and at first above 0; it is ",
               equity);
}

Status check_fill(const Trade& fill) {
  if (is_usable(fill.units) && is_usable(fill.price) && (fill.price > 0 || fill.units == 0))
    return ok();
  return error(ErrorKind::kData, "a fill of ", fill.units, " at ", fill.price,
               " needs finite units and a price above 0");
}

Status check_position(double units) {
  return is_usable(units) ? ok() : error(ErrorKind::kData, "the position must be finite");
}

double unreported_units(double stated, double by_fills) {
  return std::abs(stated - by_fills) > 1e-6 * std::abs(stated) ? stated - by_fills : 0;
}

double unreported_after(double unreported, const Trade& fill) {
  return std::abs(fill.units - unreported) <= 1e-6 * std::abs(fill.units) ? 0 : unreported;
}

double reducing_only(double units, double held, double unreported) {
  const double sure = std::clamp(held + unreported, std::min(held, 0.0), std::max(held, 0.0));
  return std::clamp(units, std::min(-sure, 0.0), std::max(-sure, 0.0));
}

double in_exact_lots(double units, double held, double lot) {
  if (lot == 0 || units == -held) return units;
  return exact_multiple(std::round(whole_lots(units, lot) / lot), lot);
}

double limit_price_of(const Order<double>& order, const Rules<double>& rules,
                      const MarketBar<double>& now) {
  if (order.units == 0 || order.type == OrderType::kMarket) return 0;
  const double side = order.units > 0 ? 1 : -1;
  const double move = order.type == OrderType::kLimit ? -limit_distance(order.urgency, rules, now)
                                                      : ioc_tolerance(order.urgency, now);
  const double price = now.price * (1 + (side * move));
  if (rules.tick == 0) return price;
  const double tick = rules.tick * now.adjustment;
  return exact_multiple(side * std::floor((side * price / tick) + kTickSlack), tick);
}

}  // namespace ml::runtime
