#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include <ml/base/market/replay/replay.hpp>

// How the bar model's fills differ from the replay's. Orders of every type and urgency are sent at
// every close, to buy and to sell, so no strategy comes into it.
namespace ml {

struct TestOrders {
  // If empty, a full position, or what the volume cap of a patient order usually allows if that is
  // less.
  std::optional<double> units;
  std::optional<double> trade_through;  // in place of orders.trade_through
  std::uint64_t seed = 0;               // of the queue draws
};

// One order under both fill models. Prices are moves from `base`.
struct TestOrder {
  int instrument;
  Order<double> order;
  const ReplayedBar& replayed;
  double base;
  Fill<double> by_bars;
  Fill<double> by_quotes;
};

// For each bar of the span that takes orders and has quotes.
void send_test_orders(const Panel& panel, Span span, const QuoteReplay& replay,
                      const TestOrders& orders, const std::function<void(const TestOrder&)>& visit);

// One figure under both fill models.
struct FillFigure {
  double by_bars = 0;
  double by_quotes = 0;
  double standard_error = 0;  // of their difference

  double excess() const { return by_bars - by_quotes; }
};

inline constexpr int kMinComparedFills = 30;

struct FillComparison {
  OrderType type = OrderType::kMarket;
  Urgency urgency = Urgency::kNormal;
  std::int64_t orders = 0;
  FillFigure fill_rate;  // the mean share of an order that filled
  // Of what filled, from its price to the middle of the last quote of its bar, and before fees.
  // Empty where one of the two filled less than kMinComparedFills orders.
  std::optional<FillFigure> profit_bps;

  // Whether either figure favours the bar model by more than this many standard errors.
  bool is_kinder(double errors = 2) const;
};

using FillComparisons = std::array<FillComparison, std::size_t{kOrderTypes} * kUrgencies>;

FillComparisons compare_fills(const Panel& panel, Span span, const QuoteReplay& replay,
                              const TestOrders& orders = {});

// The lowest orders.trade_through, in steps of 0.05, at which no limit order's figure favours the
// bar model. Empty if there is none up to 2.
std::optional<double> fit_trade_through(const Panel& panel, Span span, const QuoteReplay& replay,
                                        TestOrders orders = {});

}  // namespace ml
