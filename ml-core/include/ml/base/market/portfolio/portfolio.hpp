#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <ml/base/detail/ranking.hpp>
#include <ml/base/market/account/order_record.hpp>
#include <ml/base/market/data/detail/calendar.hpp>
#include <ml/base/market/execution/quote_fills.hpp>
#include <ml/base/market/execution/target.hpp>
#include <ml/base/market/market.hpp>
#include <ml/base/market/portfolio/volatility_target.hpp>
#include <ml/base/market/step.hpp>

namespace ml {

// What a portfolio holds and knows of one instrument.
struct Holding {
  Rules<double> rules;  // its own costs, with its present share of the account as a full position
  PositionState<double> position;
  MarketBar<double> now;  // its last bar, whose price is 0 before the first
  Order<double> order;    // which lives for its next bar
  bool is_warm = false;
  bool is_live = false;  // warm, and not stale
  double exposure = 0;   // its last target, within the portfolio's limits
  double weight = 0;     // the same as a share of equity
  double wanted = 0;     // and that before the limits
  float score = 0;

  double unit_value() const { return now.price * rules.multiplier; }
  double value() const { return position.units * unit_value(); }
};

// An instrument's bar at some time.
struct Arrival {
  int instrument = 0;
  MarketBar<double> bar;
  bool is_warm = true;
  const ReplayedBar* replayed = nullptr;  // where quotes are to fill the orders
};

// What the step of one instrument is given.
struct StepInputs {
  int instrument;
  Order<double> order;
  Rules<double> rules;
  MarketBar<double> now;
  MarketBar<double> next;
  double equity;
  double long_value;                  // of all the long positions together
  double quoted_spread_multiple = 1;  // as QuoteFills::spread_multiple
};

// Makes a step harsher. The strategy has decided by then, and is not told.
using Stress = std::function<void(StepInputs&)>;

// What a simulated step did.
struct PortfolioStep {
  std::vector<OrderRecord> orders;
  std::vector<Profit<double>> profits;  // of each arrival
  Profit<double> profit;                // of the account, with the interest on its cash
  StepReturn<double> change;
  double cash_return = 0;    // what staying flat would have returned
  double lowest_equity = 0;  // with every instrument at its worst at once; only under a loss limit
  Liquidation failure = Liquidation::kNone;
};

// One account and its positions in any number of instruments. The backtest and the runtime both
// keep one. At each time it takes the bars in one of three ways, and then place_orders() turns the
// strategy's targets into orders.
class Portfolio {
 public:
  // `fit` is the common one. An account that is not `shared` holds one instrument, whose trading
  // days are its own and which has no gross limit by default.
  static Result<Portfolio> create(const MarketOptions& options, const MarketFit& fit, bool shared);

  // Its place is the number of those before it. The symbol decides its places in the queue.
  void add_instrument(const std::string& symbol, const Rules<double>& rules,
                      double periods_per_year);

  // Goes on where `earlier` stands, under its own rules. It has the same instruments.
  void take_over(const Portfolio& earlier);

  // Takes bars in which the account does nothing.
  void observe(std::int64_t time_ns, std::span<const Arrival> arrivals);

  // Takes bars in which the orders are filled, by BarFills or by QuoteFills. `queue` is of
  // Stream::kQueue.
  void step(std::int64_t time_ns, std::span<const Arrival> arrivals, Random queue,
            const Stress& stress, PortfolioStep& result);

  // Takes bars with a broker's equity, once report_fill() has had its fills. The first sets the
  // account up. `trading_profit` is what the prices and the fills made since the last, before
  // costs.
  void reconcile(std::int64_t time_ns, std::span<const Arrival> arrivals, double equity,
                 double lowest_equity, double trading_profit);
  void report_fill(int instrument, double units, double price, bool forced);

  // Closes the position in an instrument that has ended, at its last price and without costs.
  OrderRecord close_ended(int instrument, std::int64_t time_ns);

  // One target for each of these instruments, within its mask. A halted account also sends orders
  // to close what it holds of the others.
  void place_orders(std::span<const int> instruments, std::span<const Target> targets);

  // Replaces an order with what was really sent.
  void amend_order(int instrument, const Order<double>& order) {
    holdings_[instrument].order = order;
  }

  const Rules<double>& rules() const { return rules_; }
  const AccountState<double>& account() const { return account_; }
  const std::vector<Holding>& holdings() const { return holdings_; }
  bool has_traded() const { return has_traded_; }  // by step() or reconcile()
  bool is_ruined() const { return is_ruined_; }

  void serialize(StateArchive& archive);
  void serialize(int instrument, StateArchive& archive);

 private:
  // What stays the same for an instrument, and what a step keeps of it for a while.
  struct Slot {
    double target_volatility = 0;  // over one of its bars, for a share of 1
    int queue = 0;
    double filled = 0;
    int side = 0;  // under sizing.top_k
  };

  // The shares of the wanted longs and shorts that the limits allow.
  struct Scales {
    double longs = 1;
    double shorts = 1;
  };

  explicit Portfolio(const Calendar& calendar) : calendar_(calendar) {}

  double begin_time(std::int64_t time_ns, std::span<const Arrival> arrivals);
  void end_time(std::span<const Arrival> arrivals);
  void with_inputs(const Arrival& arrival, double draw, const Stress& stress, const auto& use);
  void liquidate_where_due(std::span<const Arrival> arrivals, const Stress& stress,
                           PortfolioStep& result);
  void size_positions();
  void choose_top_k();
  Scales scales_within_limits() const;
  void send_orders(std::span<const int> instruments, Scales scales, bool has_dead_band);
  bool orders_keep_limits() const;

  Rules<double> rules_;
  Calendar calendar_;
  double interval_s_ = 0;
  bool is_shared_ = false;
  bool weighs_by_risk_ = false;
  double yearly_volatility_ = 0;  // of a full position, for a share of 1
  int top_k_ = 0;
  double max_gross_ = 0;
  double max_net_ = 0;

  AccountState<double> account_;
  VolatilityTarget volatility_;
  std::int64_t time_ns_ = 0;
  bool has_time_ = false;
  bool has_traded_ = false;
  bool is_ruined_ = false;
  double long_value_ = 0;
  double gross_value_ = 0;
  std::vector<Holding> holdings_;

  std::vector<Slot> slots_;
  std::vector<std::uint8_t> is_deciding_;
  std::vector<ranking::Key> keys_;
};

}  // namespace ml
