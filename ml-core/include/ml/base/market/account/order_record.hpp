#pragma once

#include <cstdint>

#include <ml/base/market/account/limits.hpp>
#include <ml/base/market/execution/actions.hpp>

namespace ml {

// An order that was sent, and what became of it. Money is in the account's currency.
struct OrderRecord {
  std::int64_t time_ns = 0;  // of the bar during which it lived
  OrderType type = OrderType::kMarket;
  Urgency urgency = Urgency::kNormal;
  double units = 0;   // asked for; negative to sell
  double filled = 0;  // with the same sign
  double price = 0;   // paid, with spread and impact in it; 0 where nothing filled
  double fee = 0;
  double spread = 0;
  double impact = 0;
  bool capped = false;                           // the bar's volume cut the size
  bool expired = false;                          // the market was shut, or a break came first
  Liquidation liquidation = Liquidation::kNone;  // what forced the order, if anything did
  int instrument = 0;                            // its place in a portfolio

  bool operator==(const OrderRecord&) const = default;
};

}  // namespace ml
