#include <ml/runtime/paper_portfolio.hpp>

#include <algorithm>
#include <utility>

namespace ml::runtime {

PaperPortfolio::PaperPortfolio(PortfolioTrader trader, const Bundle& bundle)
    : trader_(std::move(trader)),
      queue_(bundle.seed, Stream::kQueue),
      interval_s_(bundle.fit.interval_s) {}

void PaperPortfolio::end(std::string_view symbol) {
  if (const std::optional<int> place = trader_.place_of(symbol)) ended_.push_back(*place);
}

// A copy of the trader's own books takes the step, and what it did is reported as a broker would.
Result<std::vector<SymbolDecision>> PaperPortfolio::decide(std::span<const SymbolInput> bars) {
  if (bars.empty() || !trader_.portfolio().has_traded() || trader_.portfolio().is_ruined())
    return trader_.decide(bars, {.equity = equity()});
  const std::int64_t time_ns = bars.front().input.bar.time_ns;
  std::vector<Arrival> arrivals;
  for (const auto& [symbol, input] : bars) {
    const std::optional<int> place = trader_.place_of(symbol);
    if (!place || !trader_.feed_at(*place).check(input).ok()) continue;  // the trader says why
    const Result<MarketBar<double>> next = trader_.feed_at(*place).preview(input);
    if (next.ok()) arrivals.push_back({*place, *next});
  }
  std::ranges::sort(arrivals, {}, &Arrival::instrument);

  Portfolio books = trader_.portfolio();
  std::vector<SymbolTrade> fills;
  const auto report = [&](const OrderRecord& order) {
    fills.push_back({trader_.symbol_at(order.instrument),
                     {order.filled, order.price, order.liquidation != Liquidation::kNone}});
  };
  for (const int place : ended_) {
    const Holding& own = books.holdings()[place];
    if (own.position.units != 0 && is_stale(own.now.time_ns, time_ns, interval_s_))
      report(books.close_ended(place, time_ns));
  }
  PortfolioStep step;
  books.step(time_ns, arrivals, queue_, {}, step);
  std::ranges::for_each(step.orders, report);
  return trader_.decide(bars, {books.account().equity, fills, step.lowest_equity});
}

}  // namespace ml::runtime
