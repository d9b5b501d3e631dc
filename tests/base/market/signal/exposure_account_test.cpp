#include <cmath>

#include <ml/base/market/signal/detail/exposure_account.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

// The differences are of the second order: a position drifts with the price, and is sized at the
// close before it is bought.
TEST_CASE("the account in shares of equity earns what the backtest does") {
  MarketOptions options =
      GENERATE(MarketOptions{.costs = {4, 2, 0, 0}},
               MarketOptions{.account = {.leverage = 2, .allow_short = false}},
               MarketOptions{.costs = kNoCosts, .carry = {.long_rate = -10, .short_rate = -4}},
               MarketOptions{.session = {.open = "08:00", .close = "16:00", .flat_at_close = true},
                             .sizing = {0.1}});
  options.orders = {.dead_band = 0, .volume_share = 0.5};
  options.account.equity = 10'000;
  const Market market = market_of(thin_bars(1000), options);
  const Span span{100, 1000};
  const ExposureRule rule{0.1F, static_cast<float>(market.fit().return_deviation)};
  const auto score_at = [](std::int64_t bar) { return std::sin(static_cast<float>(bar) / 3); };
  const Backtest real =
      must(backtest(market, {span.begin, span.end - 1}, [&](const Situation& situation) {
        return follow(rule, score_at(situation.index), situation);
      }));

  float held = 0;
  double log_return = 0;
  std::int64_t bar = span.begin;
  for (const ExposureBar& now : exposure_bars(market, span)) {
    const float exposure = now.exposure_after(held, score_at(bar++), rule.band);
    log_return += std::log1p(now.net_return(held, exposure));
    held = now.closes ? 0 : exposure;
  }
  const double costs = (real.profit.gross - real.profit.net()) / options.account.equity;
  CHECK(costs > 0.002);
  CHECK(log_return == Approx(real.performance.net_log_return).margin(0.03 * costs));
}

}  // namespace
}  // namespace ml::test
