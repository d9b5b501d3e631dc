#pragma once

#include <array>

#include <ml/base/market/data/quotes.hpp>
#include <ml/base/market/execution/actions.hpp>

#include "base/finite.hpp"

namespace ml {

// The places in the queue of one side's limit orders, one for each urgency. Prices to sell at are
// negated, so that the same code serves both sides, and reads as for buying.
class RestingOrders {
 public:
  explicit RestingOrders(bool buys) : buys_(buys) {}

  // Prices within `slack` of each other are the same. What is queued behind the best price is not
  // shown, so an order there stands behind all that is on display once its price is the best.
  void place(const std::array<double, kUrgencies>& limits, const BestQuote& quote, double slack) {
    slack_ = slack;
    for (int at = 0; at < kUrgencies; ++at) orders_[at] = {.limit = signed_price(limits[at])};
    on_quote(quote);
  }

  // Cancellations are taken to come from behind an order, for as long as that is possible.
  void on_quote(const BestQuote& quote) {
    const double bid = buys_ ? quote.bid : -quote.ask;
    const double ask = buys_ ? quote.ask : -quote.bid;
    const double size = buys_ ? quote.bid_size : quote.ask_size;
    for (Place& order : orders_) {
      if (bid > order.limit + slack_) continue;
      if (bid < order.limit - slack_) order.ahead = 0;
      if (size < order.ahead) order.ahead = size;
      if (ask <= order.limit + slack_) order.available = kInfinity;
    }
  }

  // `quote` was in force before it. Only a trade below its middle is a sale to the bids.
  void on_trade(double traded_price, double size, const BestQuote& quote) {
    const double price = signed_price(traded_price);
    if (price > signed_price(quote.mid()) - slack_) return;
    const bool breaks_bid = price < (buys_ ? quote.bid : -quote.ask) - slack_;
    for (Place& order : orders_) {
      if (price > order.limit + slack_) continue;
      if (breaks_bid && price < order.limit - slack_) {
        order.available = kInfinity;
      } else if (size > order.ahead) {
        order.available += size - order.ahead;
        order.ahead = 0;
      } else {
        order.ahead -= size;
      }
    }
  }

  double available(int urgency) const { return orders_[urgency].available; }

 private:
  struct Place {
    double limit = 0;
    double ahead = kInfinity;
    double available = 0;
  };

  double signed_price(double price) const { return buys_ ? price : -price; }

  bool buys_;
  double slack_ = 0;
  std::array<Place, kUrgencies> orders_;
};

}  // namespace ml
