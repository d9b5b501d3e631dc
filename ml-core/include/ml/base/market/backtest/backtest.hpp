#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/account/order_record.hpp>
#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/base/market/market.hpp>
#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/market/replay/replay.hpp>
#include <ml/base/market/step.hpp>
#include <ml/base/policy.hpp>
#include <ml/base/status.hpp>

namespace ml {

// The account at one bar's close. Of several instruments the close is their index, the exposure is
// the sum of their targets as shares of equity, and the action and the position are flat.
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
  double gross = 0;          // the value of the longs and the shorts, as a share of equity
  double net = 0;            // that of the longs less the shorts
  double turnover = 0;       // the value that orders traded in that step, as a share of equity
  int trades = 0;            // the orders that filled in it

  bool operator==(const BacktestRow&) const = default;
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

// One instrument at the close of one of its bars.
struct InstrumentRow {
  std::int64_t time_ns = 0;
  double close = 0;
  Target asked;         // by the strategy, within its mask
  double exposure = 0;  // the target within the portfolio's limits, as a share of equity
  double position = 0;  // units held at this close
};

struct InstrumentRecord {
  std::string symbol;
  std::vector<InstrumentRow> rows;
  Profit<double> profit;
  double contribution = 0;  // the sum of its net profits, each as a share of the equity before it
  double turnover = 0;      // the same sum of the values that it traded
  std::int64_t trades = 0;
  std::optional<std::int64_t> closed_ns;  // when its position was closed because it had ended
};

struct Backtest {
  std::vector<BacktestRow> rows;  // one for each bar of the span
  std::vector<OrderRecord> orders;
  std::vector<InstrumentRecord> instruments;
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
// A Market is a panel of one instrument.
Result<Backtest> backtest(const Panel& panel, Span span, const Strategy& strategy,
                          std::uint64_t seed = 0);

// The same for a trained agent, run in fp32. It has the branches 5, 3, 3, or the exposure branch
// alone, and then the router places its orders.
Result<Backtest> backtest(const Panel& panel, Span span, Policy policy, std::uint64_t seed = 0);

// The same with a strategy whose orders are filled by a replay of quotes.
Result<Backtest> backtest(const Panel& panel, Span span, const Strategy& strategy,
                          const QuoteReplay& replay);

// What can be said before any trading about options that do not fit the data.
// A backtest's warnings start with these. `span` must pass check_span().
std::vector<std::string> market_warnings(const Panel& panel, Span span);

}  // namespace ml
