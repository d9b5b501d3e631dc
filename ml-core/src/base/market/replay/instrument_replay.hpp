#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <ml/base/market/replay/replay.hpp>

#include "base/market/replay/coverage.hpp"
#include "base/market/replay/quote_tick.hpp"
#include "base/market/replay/resting_orders.hpp"

namespace ml {

// Goes through one instrument's bars with its quotes and trades. In each bar an order of every kind
// is on its way, then waits for a quote that it can meet, and then rests until the bar ends.
class InstrumentReplay {
 public:
  static Result<InstrumentReplay> create(const std::vector<PanelSpan>& spans, int instrument);

  void add_quote(std::int64_t time_ns, const BestQuote& quote, bool is_valid);
  void add_trade(std::int64_t time_ns, double price, double size);

  Result<std::vector<ReplayedBar>> finish(std::vector<std::string>& warnings) &&;

 private:
  enum class Phase : std::uint8_t { kBeforeBar, kOnItsWay, kWaiting, kResting, kDone };

  // Bars that are still to come.
  struct Part {
    Market market;
    Rules<double> rules;
    Span bars;
  };

  struct Trade {
    std::int64_t time_ns;
    double price;
    double size;
    BestQuote quote;  // that was in force
  };

  InstrumentReplay() = default;

  const Part& part() const { return parts_[part_]; }
  const MarketBar<double>& bar() const { return part().market.columns()[part().bars.begin]; }

  void advance_to(std::int64_t time_ns) {
    while (time_ns >= due_ns_ && phase_ != Phase::kDone) next_phase();
  }
  void next_phase();
  void await_bar();
  void begin_bar();
  void send_orders();
  void end_bar();

  bool has_quote_at(std::int64_t time_ns) const;
  double tick();
  double units_of(double size) const;
  BestQuote scaled(const BestQuote& quote) const;
  void fill_from(const Trade& trade);
  void confirm_trades(std::int64_t time_ns, const BestQuote& quote);

  std::vector<Part> parts_;
  std::size_t part_ = 0;
  std::int64_t interval_ns_ = 0;
  std::int64_t latency_ns_ = 0;
  Phase phase_ = Phase::kBeforeBar;
  std::int64_t due_ns_ = 0;  // when it ends

  BestQuote quote_;  // the last valid one
  std::int64_t quote_ns_ = INT64_MIN;
  std::int64_t first_quote_ns_ = INT64_MAX;
  bool can_trade_ = false;  // at that quote: nothing since has put it in doubt
  QuoteTick ticks_;

  // Of the present bar.
  std::int64_t end_ns_ = 0;
  double tick_ = 0;
  double slack_ = 0;
  double lowest_bid_ = 0;
  double highest_ask_ = 0;
  QuotedBar seen_;
  std::array<RestingOrders, 2> sides_ = {RestingOrders(true), RestingOrders(false)};
  std::vector<Trade> unconfirmed_;  // outside the quote

  std::vector<ReplayedBar> result_;
  Coverage coverage_;
};

}  // namespace ml
