#include <ml/base/market/backtest/execution_quality.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace ml {
namespace {

// The last three are in the account's currency.
struct OrderSums {
  std::int64_t orders = 0;
  double filled_shares = 0;
  double value = 0;
  double cost = 0;
  double markout = 0;

  OrderQuality quality() const {
    OrderQuality result{.orders = orders};
    if (orders > 0) result.fill_rate = filled_shares / static_cast<double>(orders);
    if (value == 0) return result;
    result.cost_bps = cost / value / kBasisPoint;
    result.markout_bps = markout / value / kBasisPoint;
    return result;
  }
};

}  // namespace

ExecutionQuality execution_quality(const Backtest& backtest, const Panel& panel) {
  OrderSums all;
  std::array<OrderSums, kOrderTypes> by_type;
  std::vector<std::size_t> reached(backtest.instruments.size(), 1);
  for (const OrderRecord& order : backtest.orders) {
    if (order.liquidation != Liquidation::kNone || order.expired) continue;
    const std::vector<InstrumentRow>& rows = backtest.instruments[order.instrument].rows;
    std::size_t& row = reached[order.instrument];
    while (rows.at(row).time_ns < order.time_ns) ++row;
    const double filled =
        order.filled * panel.market(order.instrument).options().instrument.multiplier;
    for (OrderSums* sums : {&all, &by_type[static_cast<int>(order.type)]}) {
      ++sums->orders;
      sums->filled_shares += order.filled / order.units;
      sums->value += std::abs(filled) * order.price;
      sums->cost += (filled * (order.price - rows[row - 1].close)) + order.fee;
      sums->markout += filled * (rows[row].close - order.price);
    }
  }
  ExecutionQuality quality{all.quality()};
  std::ranges::transform(by_type, quality.by_type.begin(), &OrderSums::quality);
  return quality;
}

}  // namespace ml
