#include <ml/base/market/replay/calibration.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <ml/base/market/account/orders.hpp>

namespace ml {
namespace {

// A weighted mean under each fill model. The orders of one bar hang together, so a bar is one
// observation.
class PairedMeans {
 public:
  struct Term {
    double sum = 0;
    double weight = 0;
  };

  void add(const ReplayedBar& bar, Term by_bars, Term by_quotes) {
    if (std::exchange(last_, &bar) != &bar) bars_.emplace_back();
    for (Pair* pair : {&bars_.back(), &total_}) {
      pair->by_bars = {pair->by_bars.sum + by_bars.sum, pair->by_bars.weight + by_bars.weight};
      pair->by_quotes = {pair->by_quotes.sum + by_quotes.sum,
                         pair->by_quotes.weight + by_quotes.weight};
    }
  }

  // The standard error is the delta method's for a difference of two ratios.
  std::optional<FillFigure> figure(double min_weight) const {
    if (std::min(total_.by_bars.weight, total_.by_quotes.weight) < min_weight) return std::nullopt;
    const auto mean = [](Term all) { return all.sum / all.weight; };
    const auto influence = [&](Term own, Term all) {
      return (own.sum - (mean(all) * own.weight)) / all.weight;
    };
    double variance = 0;
    for (const auto& [by_bars, by_quotes] : bars_) {
      variance +=
          std::pow(influence(by_bars, total_.by_bars) - influence(by_quotes, total_.by_quotes), 2);
    }
    return FillFigure{mean(total_.by_bars), mean(total_.by_quotes), std::sqrt(variance)};
  }

 private:
  struct Pair {
    Term by_bars;
    Term by_quotes;
  };

  const ReplayedBar* last_ = nullptr;
  std::vector<Pair> bars_;
  Pair total_;
};

}  // namespace

void send_test_orders(const Panel& panel, Span span, const QuoteReplay& replay,
                      const TestOrders& orders,
                      const std::function<void(const TestOrder&)>& visit) {
  const Random queue(orders.seed, Stream::kQueue);
  for (int instrument = 0; instrument < panel.instruments(); ++instrument) {
    const Market& market = panel.market(instrument);
    Rules<double> rules = market.rules();
    rules.trade_through = orders.trade_through.value_or(rules.trade_through);
    const auto account = AccountState<double>::with_equity(rules.first_equity);
    const Span bars = panel.bars_of(instrument, span);
    for (std::int64_t index = bars.begin; index < bars.end; ++index) {
      const MarketBar<double>& next = market.columns()[index];
      const ReplayedBar* replayed = replay.find(instrument, next.time_ns);
      if (replayed == nullptr || !replayed->close || !next.session.takes_orders) continue;
      const MarketBar<double>& now = market.columns()[index - 1];
      const double uncapped = std::max(rules.volume_share * now.typical_volume / 2, rules.lot);
      const double size =
          whole_lots(orders.units.value_or(std::min(units_for(1.0, rules, account, now), uncapped)),
                     rules.lot);
      const BarFills<double> by_bars{queue_draw(queue, instrument, next.time_ns)};
      for (int kind = 0; kind < kOrderTypes * kUrgencies && size > 0; ++kind) {
        for (const double units : {size, -size}) {
          const Order<double> order{units, static_cast<OrderType>(kind / kUrgencies),
                                    static_cast<Urgency>(kind % kUrgencies)};
          visit({instrument, order, *replayed, now.price, by_bars.fill(order, rules, now, next),
                 QuoteFills{replayed}.fill(order, rules, now, next)});
        }
      }
    }
  }
}

bool FillComparison::is_kinder(double errors) const {
  const auto favours_bars = [errors](const FillFigure& figure) {
    return figure.excess() > (errors * figure.standard_error) + 1e-9;
  };
  return favours_bars(fill_rate) || (profit_bps && favours_bars(*profit_bps));
}

FillComparisons compare_fills(const Panel& panel, Span span, const QuoteReplay& replay,
                              const TestOrders& orders) {
  FillComparisons all;
  std::vector<PairedMeans> fill_rates(all.size());
  std::vector<PairedMeans> profits(all.size());
  send_test_orders(panel, span, replay, orders, [&](const TestOrder& sent) {
    const Order<double>& order = sent.order;
    const int kind = (kUrgencies * static_cast<int>(order.type)) + static_cast<int>(order.urgency);
    const double mark = (sent.replayed.close.value_or(BestQuote()).mid() / sent.base) - 1;
    const auto filled = [&](const Fill<double>& fill) {
      return PairedMeans::Term{fill.units / order.units, 1};
    };
    const auto profit = [&](const Fill<double>& fill) {
      return PairedMeans::Term{
          fill.units / std::abs(order.units) * (mark - fill.price) / kBasisPoint,
          fill.units / order.units};
    };
    ++all[kind].orders;
    fill_rates[kind].add(sent.replayed, filled(sent.by_bars), filled(sent.by_quotes));
    profits[kind].add(sent.replayed, profit(sent.by_bars), profit(sent.by_quotes));
  });
  for (int kind = 0; kind < std::ssize(all); ++kind) {
    all[kind].type = static_cast<OrderType>(kind / kUrgencies);
    all[kind].urgency = static_cast<Urgency>(kind % kUrgencies);
    all[kind].fill_rate = fill_rates[kind].figure(1).value_or(FillFigure());
    all[kind].profit_bps = profits[kind].figure(kMinComparedFills);
  }
  return all;
}

std::optional<double> fit_trade_through(const Panel& panel, Span span, const QuoteReplay& replay,
                                        TestOrders orders) {
  constexpr int kStepsInOne = 20;
  const auto favours_bars = [](const FillComparison& own) {
    return own.type == OrderType::kLimit && own.is_kinder(0);
  };
  for (int step = 0; step <= 2 * kStepsInOne; ++step) {
    orders.trade_through = static_cast<double>(step) / kStepsInOne;
    if (std::ranges::none_of(compare_fills(panel, span, replay, orders), favours_bars))
      return orders.trade_through;
  }
  return std::nullopt;
}

}  // namespace ml
