#pragma once

#include <algorithm>

#include <ml/base/market/step.hpp>

// How a bar ends in live trading, where the fills and the equity are a broker's.
namespace ml {

// As PositionState::end_bar(), for fills that may exceed the order or run against it.
inline void end_reported_bar(PositionState<double>& position, double ordered, double filled,
                             double unit_value, double equity) {
  position.end_bar(ordered, filled, unit_value, equity);
  position.last_miss = std::clamp(position.last_miss, 0.0, 1.0);
}

// Takes the equity as the account's, and halts it if `failure` is the breach of a loss limit.
inline void mark_reported(AccountState<double>& account, const Rules<double>& rules, double equity,
                          Liquidation failure) {
  account.mark_to_market(std::max(equity, kMinEquityShare * rules.first_equity));
  if (is_breach(failure)) halt(failure, rules, account);
}

}  // namespace ml
