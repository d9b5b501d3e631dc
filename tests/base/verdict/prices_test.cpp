// Prices at which nobody could trade must give no edge, and real signals must keep theirs.
#include <cmath>
#include <vector>

#include <ml/base/market/data/detail/spread.hpp>
#include <ml/base/verdict/verdict.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"
#include "support/traps.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

// With the move of the last `bars` bars, or against it.
Strategy follower(double side, OrderType order = OrderType::kMarket, int bars = 1) {
  return [=](const Situation& now) {
    const double move =
        now.history.back().close - now.history[std::max<std::int64_t>(now.index - bars, 0)].close;
    return FactoredAction{side * move > 0 ? Exposure::kLong : Exposure::kShort, order};
  };
}

Assessment verdict_on(const Bars& bars, const Strategy& strategy,
                      const CostOptions& costs = {1, 0.5, 0.2, 0.4}) {
  return assess(must(
      track_record(market_of(bars, {.costs = costs}), {0, std::ssize(bars)}, copies_of(strategy))));
}

void check_caught(const Assessment& result, const char* cause) {
  CHECK((result.checks.deflated_sharpe && result.checks.beats_market));  // or it would be no trap
  CHECK(result.verdict == Verdict::kNoEvidence);
  CHECK_THAT(result.reason, Contains("rests on") && Contains(cause));
}

void set_open(Bar& bar, double open) {
  bar.open = open;
  bar.high = std::max(bar.high, open);
  bar.low = std::min(bar.low, open);
}

Bars with_copied_opens(Bars bars) {
  for (std::size_t i = 1; i < bars.size(); ++i) set_open(bars[i], bars[i - 1].close);
  return bars;
}

std::vector<double> lagging(std::vector<double> trades, double memory) {
  for (std::size_t i = 1; i < trades.size(); ++i)
    trades[i] = trades[i - 1] + ((trades[i] - trades[i - 1]) / memory);
  return trades;
}

// A cheap share, whose bid and ask are a cent apart.
Bars on_a_coarse_tick(std::uint64_t seed) {
  std::vector<double> trades = true_trades({.seed = seed, .first_price = 1.2, .deviation = 0.002});
  const Random random(seed, Stream::kQueue);
  for (std::size_t i = 0; i < trades.size(); ++i)
    trades[i] = (std::floor(100 * trades[i]) + random.below(2, i, 0)) / 100;
  return bars_of(trades);
}

TEST_CASE("a bounce between the bid and the ask is no edge") {
  const std::uint64_t seed = GENERATE(0, 1, 2);
  const Bars bars = bars_of(bounced(true_trades({.seed = seed}), 0.006, seed));
  const Assessment picked = verdict_on(bars, follower(-1, OrderType::kImmediateOrCancel));
  check_caught(picked, "bounce between a bid and an ask");
  CHECK(picked.crossing_spread_bps == Approx(60).epsilon(0.1));
  check_caught(verdict_on(with_copied_opens(bars), follower(-1)), "only repeat the last close");
  check_caught(verdict_on(on_a_coarse_tick(seed), follower(-1, OrderType::kImmediateOrCancel)),
               "one tick is");
  for (const OrderType order :
       {OrderType::kMarket, OrderType::kLimit, OrderType::kImmediateOrCancel}) {
    CHECK(verdict_on(closes_of(bars), follower(-1, order)).verdict == Verdict::kNoEvidence);
  }
}

TEST_CASE("smoothed candles are no edge") {
  Bars bars = bars_of(true_trades({.seed = GENERATE(0U, 1U, 2U)}));
  const Bars real = bars;
  SECTION("Heikin-Ashi") {
    for (std::size_t i = 1; i < bars.size(); ++i) {
      bars[i].close = (real[i].open + real[i].high + real[i].low + real[i].close) / 4;
      set_open(bars[i], (bars[i - 1].open + bars[i - 1].close) / 2);
    }
  }
  SECTION("a moving average of each price") {
    for (std::size_t i = 2; i < bars.size(); ++i) {
      for (const auto price : {&Bar::open, &Bar::high, &Bar::low, &Bar::close}) {
        bars[i].*price = (real[i].*price + real[i - 1].*price + real[i - 2].*price) / 3;
      }
    }
  }
  check_caught(verdict_on(bars, follower(1)), "smoothed candles");
}

TEST_CASE("stale prices are no edge, however long they lag") {
  const std::uint64_t seed = GENERATE(0, 1, 2);
  const auto stale = [&](double memory) {
    return bars_of(lagging(true_trades({.seed = seed}), memory));
  };
  const double memory = GENERATE(8, 32, 100);
  CAPTURE(seed, memory);
  check_caught(verdict_on(stale(memory), follower(1)), "stale or averaged");
  check_caught(verdict_on(with_copied_opens(stale(memory)), follower(1)), "stale or averaged");
  check_caught(verdict_on(closes_of(stale(2 * (memory + 8))), follower(1)), "stale or averaged");
}

TEST_CASE("opens that repeat the last close but for rounding or noise are not new") {
  const Random random(0, Stream::kUser);
  const auto blurred = [&](Bars bars, double noise) {
    for (std::size_t i = 1; i < bars.size(); ++i)
      set_open(bars[i], bars[i - 1].close * (1 + (noise * random.normal(i, 99))));
    return bars;
  };
  const double noise = GENERATE(2e-5, 4e-4);
  check_caught(verdict_on(blurred(bars_of(lagging(true_trades(), 8)), noise), follower(1)),
               "only repeat");
  check_caught(verdict_on(blurred(bars_of(bounced(true_trades(), 0.004)), noise), follower(-1)),
               "only repeat");
}

TEST_CASE("a bounce that keeps its side for a while, and a wrong price that stands, are no edge") {
  const Random random(GENERATE(0U, 1U, 2U), Stream::kQueue);
  std::vector<double> trades = true_trades();
  double side = 0.003;
  for (std::size_t i = 0; i < trades.size(); ++i)
    trades[i] *= 1 + (side *= random.below(20, i, 0) == 0 ? -1 : 1);
  check_caught(verdict_on(bars_of(trades), follower(-1)), "bounce between");

  Bars bars = closes_of(bars_of(true_trades()));
  for (std::size_t i = 0; i + 1 < bars.size(); ++i) {
    if (random.below(30, i, 1) > 0) continue;
    const double error = random.below(2, i, 2) == 0 ? 1.03 : 0.97;
    for (Bar* bar : {&bars[i], &bars[i + 1]})
      bar->open = bar->high = bar->low = bar->close *= error;
  }
  check_caught(verdict_on(bars, follower(-1)), "wrong prices");
}

TEST_CASE("long wicks that fill resting orders are no edge") {
  Bars bars = bars_of(true_trades());
  for (Bar& bar : bars) {
    bar.high *= 1.004;
    bar.low *= 0.996;
  }
  check_caught(verdict_on(bars, follower(1, OrderType::kLimit)), "limit or immediate-or-cancel");
}

TEST_CASE("a real signal keeps its edge, be it fast at real opens or slow in closes alone") {
  const std::uint64_t seed = GENERATE(0, 1, 2);
  const double echo = GENERATE(0.25, -0.25);
  const Assessment fast =
      verdict_on(bars_of(true_trades({.seed = seed, .echo = echo})), follower(echo));
  CHECK(fast.verdict == Verdict::kEdge);
  CHECK(fast.crossing_spread_bps == Approx(1));

  const Bars slow = bars_of(true_trades({.seed = seed, .drive = slow_drive(4000, 0.25, 50, seed)}));
  for (const Bars& bars : {slow, closes_of(slow), with_copied_opens(slow)}) {
    CHECK(verdict_on(bars, follower(1, OrderType::kMarket, 30)).verdict == Verdict::kEdge);
  }
}

TEST_CASE("a spread that is assumed is at least one tick, and what the bars clearly show") {
  const auto spread_bps = [](const Bars& bars, const MarketOptions& options = {}) {
    return 2 * market_of(bars, options).columns().back().half_spread / kBasisPoint;
  };
  const Bars wide = bars_of(bounced(true_trades(), 0.006));
  CHECK(spread_bps(wide) == Approx(60).epsilon(0.1));
  CHECK(spread_bps(closes_of(wide)) == Approx(60).epsilon(0.1));
  CHECK(spread_bps(wide, {.costs = {.spread_bps = 2}}) == Approx(2));

  const Bars plain = bars_of(true_trades());
  CHECK(spread_bps(plain) == Approx(2));
  CHECK(spread_bps(closes_of(plain)) == Approx(2));
  CHECK(spread_bps(plain, {.instrument = {.tick = 0.25}}) == Approx(2500 / plain.back().close));
  CHECK(spread_bps(must(synthetic_bars(
            strong({.bars = 50'000, .signal_kind = SignalKind::kReversal})))) == Approx(2));
}

TEST_CASE("a print between two ticks does not hide the tick") {
  std::vector<double> trades = true_trades({.first_price = 1.2, .deviation = 0.002});
  for (double& price : trades) price = std::round(100 * price) / 100;
  trades[1600] += 0.0001;
  const Bars bars = bars_of(trades);
  double tick_bps = 0;
  for (const Bar& bar : bars) tick_bps += 100 / bar.close / 4000;
  CHECK(verdict_on(bars, follower(-1)).crossing_spread_bps == Approx(tick_bps));
}

TEST_CASE("both estimates of the spread are within their errors of the true one") {
  const Bars bars = bars_of(bounced(true_trades({.seed = GENERATE(0U, 1U, 2U)}), 0.002));
  for (const SpreadEstimate estimate : {edge_spread(bars), roll_spread(bars)}) {
    CHECK(estimate.squared == Approx(4e-6).margin(3 * estimate.standard_error));
    CHECK(estimate.standard_error < 1.5e-6);
  }
  CHECK(edge_spread(closes_of(bars)).squared == 0);
}

}  // namespace
}  // namespace ml::test
