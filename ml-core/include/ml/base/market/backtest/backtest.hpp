#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/base/market/market.hpp>
#include <ml/base/market/step.hpp>
#include <ml/base/policy.hpp>
#include <ml/base/status.hpp>

namespace ml {

// The account at one bar's close.
struct BacktestRow {
  std::int64_t time_ns = 0;
  double close = 0;
  int action = 0;       // 0 to 44: the nearest to the target that was decided at this close
  double position = 0;  // units held at this close
  double cash = 0;
  double equity = 0;
  double reward = 0;         // of the step that led here
  double carry = 0;          // paid in that step
  bool halted = false;       // by a loss limit, so that only flat was legal
  bool breached = false;     // a loss limit, in that step
  double cash_return = 0;    // what staying flat would have returned in it
  double exposure = 0;       // of that target
  double full_position = 0;  // what an exposure of 1 was worth, as a multiple of equity

  bool operator==(const BacktestRow&) const = default;
};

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

  bool operator==(const OrderRecord&) const = default;
};

// Net of all costs. A ratio that is undefined is empty.
struct Performance {
  std::int64_t bars = 0;
  double net_log_return = 0;
  std::optional<double> sharpe;  // yearly, and of returns above the interest on cash, like the next
  std::optional<double> sortino;
  std::optional<double> calmar;  // yearly
  double max_drawdown = 0;       // 0 or negative
  std::int64_t trades = 0;       // orders that filled, wholly or in part
  std::int64_t breaches = 0;     // of a loss limit
  std::int64_t halted_bars = 0;
};

struct Backtest {
  std::vector<BacktestRow> rows;  // one for each bar of the span
  std::vector<OrderRecord> orders;
  Profit<double> profit;
  Performance performance;
  bool ruined = false;                // the account then stays flat to the end of the span
  std::vector<std::string> warnings;  // where the account does not fit the data, with the key
};

// The simple returns from each row to the next.
std::vector<double> returns_of(std::span<const BacktestRow> rows);

// The same, less the interest on cash.
std::vector<double> excess_returns_of(std::span<const BacktestRow> rows);

// Trades `span` in fp64, starting flat. `seed` sets the queue draws, those of environment 0.
Result<Backtest> backtest(const Market& market, Span span, const Strategy& strategy,
                          std::uint64_t seed = 0);

// The same for a trained agent, run in fp32. It has the branches 5, 3, 3, or the exposure branch
// alone, and then the router places its orders.
Result<Backtest> backtest(const Market& market, Span span, Policy policy, std::uint64_t seed = 0);

// What can be said before any trading about options that do not fit the data.
// A backtest's warnings start with these. `span` must pass check_span().
std::vector<std::string> market_warnings(const Market& market, Span span);

}  // namespace ml
