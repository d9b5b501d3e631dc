#include "infra/evaluation/ledgers.hpp"

#include "infra/evaluation/names.hpp"
#include "infra/text/csv.hpp"

namespace ml {

std::string equity_csv(const Backtest& backtest) {
  std::string csv = "time,close,action,position,cash,equity,carry,halted\n";
  for (const BacktestRow& row : backtest.rows) {
    append_row(csv, row.time_ns, row.close, row.action, row.position, row.cash, row.equity,
               row.carry, row.halted);
  }
  return csv;
}

std::string orders_csv(const Backtest& backtest) {
  std::string csv =
      "time,type,urgency,units,filled,price,fee,spread,impact,capped,liquidation,expired,cause\n";
  for (const OrderRecord& order : backtest.orders) {
    append_row(csv, order.time_ns, kOrderTypeNames.at(static_cast<int>(order.type)),
               kUrgencyNames.at(static_cast<int>(order.urgency)), order.units, order.filled,
               order.price, order.fee, order.spread, order.impact, order.capped,
               order.liquidation != Liquidation::kNone, order.expired,
               kLiquidationNames.at(static_cast<int>(order.liquidation)));
  }
  return csv;
}

}  // namespace ml
