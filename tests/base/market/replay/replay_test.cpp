#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include <ml/base/market/replay/calibration.hpp>
#include <ml/base/verdict/verdict.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"
#include "support/ticks.hpp"

namespace ml::test {
namespace {

Result<QuoteReplay> replay_of(const Market& market, Span span, const std::vector<Tick>& ticks) {
  ML_ASSIGN_OR_RETURN(QuoteReplayer replayer, QuoteReplayer::create({{market, span}}));
  for (const Tick& tick : ticks) {
    if (tick.is_quote) {
      replayer.add_quote(0, tick.time_ns, tick.quote);
    } else {
      replayer.add_trade(0, tick.time_ns, tick.price, tick.size);
    }
  }
  return std::move(replayer).finish();
}

Market tick_market(const std::vector<Tick>& ticks, double spread_ticks, double impact = 0) {
  return market_of(mid_bars(ticks), {.instrument = {.lot = 1, .tick = 0.01},
                                     .costs = {.taker_fee_bps = 1,
                                               .maker_fee_bps = 0,
                                               .impact = impact,
                                               .spread_ticks = spread_ticks}});
}

// One bar in which the test says what happens. Before it the market stands at 100.00 to 100.02,
// with 300 on each side, so an aggressive limit order to buy rests at 100.00.
struct ScriptedBar {
  static constexpr std::int64_t kStartNs = kFirstTickNs + kTickBarNs;

  void quote(int ms, double bid, double bid_size, double ask, double ask_size = 300) {
    ticks.push_back({kStartNs + (ms * 1'000'000LL), true, {bid, ask, bid_size, ask_size}});
  }
  void trade(int ms, double price, double size) {
    ticks.push_back({.time_ns = kStartNs + (ms * 1'000'000LL), .price = price, .size = size});
  }

  Fill<double> send(double units, OrderType type, Urgency urgency = Urgency::kAggressive) {
    quote(9999, 100, 300, 100.02);
    const Bar bar{kFirstTickNs, 100, 100.02, 100, 100.01, volume};
    Bars bars(3, bar);
    for (int at = 0; at < 3; ++at) bars[at].time_ns += at * kTickBarNs;
    const Market market = market_of(bars, options);
    const QuoteReplay replay = must(replay_of(market, {0, 2}, ticks));
    ticks.pop_back();
    return QuoteFills{replay.find(0, kStartNs)}.fill({units, type, urgency}, market.rules(),
                                                     market.columns()[0], market.columns()[1]);
  }
  double rested(double units = 200) { return send(units, OrderType::kLimit).units; }
  static double paid(const Fill<double>& fill) { return 100.01 * (1 + fill.price); }

  MarketOptions options{.instrument = {.lot = 1, .tick = 0.01},
                        .costs = {.impact = 0, .spread_ticks = 2}};
  double volume = 1e4;
  std::vector<Tick> ticks = {{kStartNs - 1, true, {100, 100.02, 300, 300}}};
};

TEST_CASE_METHOD(ScriptedBar,
                 "an order that crosses meets the quote of the moment at which it arrives") {
  quote(30, 100.01, 300, 100.03);
  quote(80, 100.05, 300, 100.07);
  CHECK(paid(send(100, OrderType::kMarket)) == Approx(100.03).epsilon(1e-12));
  CHECK(paid(send(-100, OrderType::kMarket)) == Approx(100.01).epsilon(1e-12));
  options.orders.latency_ms = 0;
  CHECK(paid(send(100, OrderType::kMarket)) == Approx(100.02).epsilon(1e-12));
  options.orders.latency_ms = 80;
  CHECK(paid(send(100, OrderType::kMarket)) == Approx(100.07).epsilon(1e-12));
  CHECK(send(100, OrderType::kImmediateOrCancel).units == 0);
}

TEST_CASE_METHOD(ScriptedBar,
                 "what is larger than the size on display pays more, or is cancelled") {
  const Fill<double> fill = send(500, OrderType::kMarket);
  CHECK(fill.units == 500);
  CHECK(paid(fill) == Approx(((300 * 100.02) + (200 * 100.03)) / 500).epsilon(1e-12));
  CHECK(100.01 * fill.spread == Approx(0.01));
  CHECK(send(500, OrderType::kImmediateOrCancel).units == 300);
  options.costs.impact = 100;
  CHECK(paid(send(300, OrderType::kMarket)) == Approx(100.02).epsilon(1e-12));
  CHECK(paid(send(1e6, OrderType::kMarket)) > 100.04);
  volume = 0;
  CHECK(paid(send(1200, OrderType::kMarket)) ==
        Approx((100.02 + 100.03 + 100.04 + 100.05) / 4).epsilon(1e-12));
}

TEST_CASE_METHOD(ScriptedBar,
                 "a resting order fills only once trades have used up the queue before it") {
  trade(10, 100, 5000);  // before it arrives
  trade(100, 100.02, 5000);
  trade(200, 100, 250);
  CHECK(rested() == 0);
  quote(300, 100, 900, 100.02);  // those who came later stand behind it
  trade(400, 100, 120);
  CHECK(rested() == 70);
  trade(500, 100, 1000);
  const Fill<double> fill = send(200, OrderType::kLimit);
  CHECK(fill.units == 200);
  CHECK(fill.rested);
  CHECK(paid(fill) == Approx(100).epsilon(1e-12));
}

TEST_CASE_METHOD(ScriptedBar,
                 "cancellations shorten the queue only where they must have been ahead") {
  quote(100, 100, 50, 100.02);
  trade(200, 100, 80);
  CHECK(rested() == 30);
}

TEST_CASE_METHOD(ScriptedBar, "the price goes through a resting order by a quote, or by a sweep") {
  SECTION("the bid alone falls") {
    quote(100, 99.98, 300, 100.02);
    CHECK(rested() == 0);
    trade(200, 99.98, 40);  // which would have come to us
    CHECK(rested() == 40);
  }
  SECTION("the ask comes down to it") {
    quote(100, 99.98, 300, 100);
    CHECK(rested() == 200);
  }
  SECTION("a trade below the bid") {
    trade(100, 99.97, 1);
    CHECK(rested() == 0);
    const int ms = GENERATE(600, 1200);
    quote(ms, 99.97, 300, 100.02);
    CHECK(rested() == (ms < 1100 ? 200 : 0));
  }
  SECTION("a trade between two ticks") {
    trade(100, 100.0001, 5000);
    trade(100, 99.9999, 5000);
    CHECK(rested() == 0);
  }
}

TEST_CASE_METHOD(ScriptedBar,
                 "locked, crossed and one-sided quotes fill nothing, and an order waits") {
  const auto [bid, ask] = GENERATE(
      table<double, double>({{99.9, 99.9}, {99.95, 99.9}, {NAN, 99.9}, {0, 99.9}, {0.01, 99.9}}));
  quote(20, bid, 300, ask);
  quote(700, 100.01, 300, 100.04);
  quote(800, bid, 300, ask);
  CHECK(paid(send(100, OrderType::kMarket)) == Approx(100.04).epsilon(1e-12));
  CHECK(rested() == 0);
}

TEST_CASE_METHOD(ScriptedBar,
                 "a quote from before a break, or that a trade has left behind, is not met") {
  SECTION("a break") { ticks.front().time_ns -= 3600 * kNanosPerSecond; }
  SECTION("a trade outside it") { trade(10, 100.04, 300); }
  SECTION("a trade") {
    ticks.push_back({.time_ns = ticks.front().time_ns, .price = 100.02, .size = 300});
  }
  quote(5000, 100.03, 300, 100.05);
  CHECK(paid(send(100, OrderType::kMarket)) == Approx(100.05).epsilon(1e-12));
}

// One order at a time, in whole cents, as a matching engine would keep its queue. A sale is a
// purchase in the mirrored market.
double bought_by_engine(const std::vector<Tick>& ticks, std::int64_t start_ns, double units,
                        double limit) {
  const auto cents = [](double price) { return std::lround(100 * price); };
  const auto arrives = std::ranges::upper_bound(ticks, start_ns + 50'000'000, {}, &Tick::time_ns);
  auto last = std::prev(arrives);
  const bool has_left =
      !last->is_quote && std::abs(last->price - std::prev(last)->quote.mid()) >
                             (std::prev(last)->quote.ask - std::prev(last)->quote.bid) / 2 + 1e-3;
  if (!last->is_quote) last += has_left ? 1 : -1;
  const auto near = [&] { return cents(last->quote.bid); };
  const auto far = [&] { return cents(last->quote.ask); };
  if (far() < cents(limit)) return units;
  if (far() == cents(limit)) return std::min(units, last->quote.ask_size);
  double ahead = std::numeric_limits<double>::infinity();
  double got = 0;
  for (auto tick = std::max(arrives, std::next(last));
       tick != ticks.end() && tick->time_ns < start_ns + kTickBarNs; ++tick) {
    if (near() <= cents(limit))
      ahead = std::min(ahead, near() == cents(limit) ? last->quote.bid_size : 0);
    if (tick->is_quote) {
      last = tick;
      if (far() <= cents(limit)) return units;
    } else if (cents(tick->price) < std::min(cents(limit), near())) {
      return units;
    } else if (cents(tick->price) <= std::min(cents(limit), near())) {
      got += std::max(tick->size - ahead, 0.0);
      ahead = std::max(ahead - tick->size, 0.0);
    }
  }
  return std::min(got, units);
}

std::vector<Tick> mirrored(std::vector<Tick> ticks) {
  for (auto& [time_ns, is_quote, quote, price, size] : ticks) {
    quote = {-quote.ask, -quote.bid, quote.ask_size, quote.bid_size};
    price = -price;
  }
  return ticks;
}

TEST_CASE("every limit order ends as in a matching engine that takes one order at a time") {
  const int spread = GENERATE(1, 4);
  const std::vector<Tick> ticks = random_ticks({.spread_cents = spread, .seed = GENERATE(1U, 2U)});
  const Market market = tick_market(ticks, spread);
  const Span span{1, market.size()};
  const QuoteReplay replay = must(replay_of(market, span, ticks));
  const std::vector<Tick> mirror = mirrored(ticks);
  int partial = 0;
  send_test_orders(market, span, replay, {.units = 450}, [&](const TestOrder& sent) {
    if (sent.order.type != OrderType::kLimit) return;
    const double limit = sent.replayed.of(sent.order).limit_price;
    REQUIRE(100 * limit == Approx(std::round(100 * limit)).margin(1e-6));
    const bool buys = sent.order.units > 0;
    REQUIRE(std::abs(sent.by_quotes.units) == bought_by_engine(buys ? ticks : mirror,
                                                               sent.replayed.time_ns, 450,
                                                               buys ? limit : -limit));
    partial += sent.by_quotes.units != 0 && sent.by_quotes.units != sent.order.units ? 1 : 0;
  });
  CHECK(partial > 100);
}

TEST_CASE("the tick comes from the quotes, where the bars have a finer one") {
  const std::vector<Tick> ticks = random_ticks({.spread_cents = GENERATE(1, 8)});
  const Market market = market_of(mid_bars(ticks));
  const QuoteReplay replay = must(replay_of(market, {kWarmupBars, market.size()}, ticks));
  for (const ReplayedBar& bar : replay.instruments.front()) REQUIRE(bar.tick == Approx(0.01));
}

TEST_CASE("a replay keeps the books, and later quotes change no earlier fill") {
  std::vector<Tick> ticks = random_ticks();
  const Market market = tick_market(ticks, 2, 0.5);
  const Span span{1, market.size()};
  const Backtest first =
      must(backtest(market, span, any_action(3), must(replay_of(market, span, ticks))));
  double cash = market.options().account.equity;
  for (const OrderRecord& order : first.orders) cash -= (order.filled * order.price) + order.fee;
  CHECK(cash + (first.rows.back().position * first.rows.back().close) ==
        Approx(first.rows.back().equity).epsilon(1e-10));
  CHECK(first.orders != must(backtest(market, span, any_action(3))).orders);

  for (Tick& tick : ticks) {
    if (tick.time_ns >= market.bars()[300].time_ns) tick.quote.ask_size = tick.size = 1;
  }
  const Backtest second =
      must(backtest(market, span, any_action(3), must(replay_of(market, span, ticks))));
  CHECK(std::equal(first.rows.begin(), first.rows.begin() + 299, second.rows.begin()));
  CHECK(first.rows != second.rows);
  CHECK_THAT(
      message_of(
          backtest(market, span, any_action(3), must(replay_of(market, {1, 300}, ticks))).status()),
      Catch::Contains("other spans"));
}

TEST_CASE("quotes that do not cover the span, or belong to other prices, are refused") {
  std::vector<Tick> ticks = random_ticks({.spread_cents = 1});
  const Market market = tick_market(ticks, 1);
  const auto refusal = [&] {
    return message_of(replay_of(market, {1, market.size()}, ticks).status());
  };
  const auto shift = [&](std::int64_t by_ns) {
    for (Tick& tick : ticks) tick.time_ns += by_ns;
  };
  SECTION("they end early") {
    ticks.resize(ticks.size() * 95 / 100);
    CHECK_THAT(refusal(), Catch::Contains("the quotes do not cover the span"));
  }
  SECTION("the trades end early") {
    std::erase_if(ticks, [&](const Tick& tick) {
      return !tick.is_quote && tick.time_ns > market.bars()[500].time_ns;
    });
    CHECK_THAT(refusal(), Catch::Contains("the trades do not cover the span"));
  }
  SECTION("another market") {
    ticks = random_ticks({.seed = 2});
    CHECK_THAT(refusal(), Catch::Contains("belong to other prices"));
  }
  SECTION("the bars know the next bar's quotes") {
    shift(kTickBarNs);
    CHECK_THAT(refusal(), Catch::Contains("stamped too early"));
  }
  SECTION("the bars are stamped at their end") {
    shift(-kTickBarNs);
    CHECK_THAT(refusal(), Catch::Contains("data.stamp=end"));
  }
  SECTION("the quotes' clock is a fifth of a bar late") {
    shift(kTickBarNs / 5);
    CHECK_THAT(refusal(), Catch::Contains("the closes foretell where the quotes go next"));
  }
  SECTION("the trades are of other prices") {
    for (Tick& tick : ticks) tick.price *= 10;
    CHECK_THAT(refusal(), Catch::Contains("trades lie outside the quotes of their time"));
  }
  SECTION("the bid and the ask are swapped") {
    for (Tick& tick : ticks) std::swap(tick.quote.bid, tick.quote.ask);
    CHECK_THAT(refusal(), Catch::Contains("6000 crossed"));
  }
}

// It knows nothing, and is always at the near quote for a small position on the other side.
Strategy market_maker() {
  return [](const Situation& situation) {
    return Target{situation.position.units > 0 ? -0.2 : 0.2, OrderType::kLimit,
                  Urgency::kAggressive};
  };
}

TEST_CASE("resting orders show an edge in a replay where trades pay them, and not on bars") {
  const bool is_paid = GENERATE(true, false);
  std::vector<Tick> ticks = random_ticks({.spread_cents = 8});
  const Market market = tick_market(ticks, 8);
  if (!is_paid) std::erase_if(ticks, [](const Tick& tick) { return !tick.is_quote; });
  const Span span{kWarmupBars, market.size()};
  const TradedSpan traded{market, span, copies_of(market_maker())};
  CHECK(assess(must(track_record({traded}))).verdict == Verdict::kNoEvidence);

  const auto replay = std::make_shared<QuoteReplay>(must(replay_of(market, span, ticks)));
  const TrackRecord record = must(track_record({traded}, {.replay = replay}));
  const Assessment found = assess(record);
  CHECK(found.verdict == (is_paid ? Verdict::kEdge : Verdict::kNoEvidence));
  CHECK_THAT(found.reason, Catch::StartsWith("In the replay, it"));
  CHECK(record.agent.returns == must(track_record({traded})).agent.returns);
}

TEST_CASE("doubled costs in a replay double the quoted spread") {
  const std::vector<Tick> ticks = random_ticks({.spread_cents = 4});
  const Market market = tick_market(ticks, 0);
  const Span span{kWarmupBars, market.size()};
  const Strategy flips = [](const Situation& situation) {
    return Target{situation.index % 2 == 0 ? 0.0 : 0.1001};
  };
  const auto replay = std::make_shared<QuoteReplay>(must(replay_of(market, span, ticks)));
  const TrackRecord record =
      must(track_record({{market, span, copies_of(flips)}}, {.replay = replay})).judged();
  const Profit<double>& profit = record.backtest.profit;
  CHECK(profit.spread > profit.fees);
  CHECK(1e5 *
            (record.agent.performance.net_log_return - record.doubled.performance.net_log_return) ==
        Approx(profit.spread + profit.fees).epsilon(0.05));
}

TEST_CASE(
    "a comparison of fills finds a bar model that is too kind, and the setting that mends it") {
  std::vector<Tick> ticks = random_ticks({.bars = 2000, .spread_cents = 2, .sweeps = 0});
  const Span span{kWarmupBars, 2000};
  const auto kinder = [&](const Market& market, const TestOrders& orders, OrderType type) {
    const FillComparisons all =
        compare_fills(market, span, must(replay_of(market, span, ticks)), orders);
    return std::ranges::count_if(
        all, [type](const FillComparison& own) { return own.type == type && own.is_kinder(); });
  };
  for (const OrderType type :
       {OrderType::kMarket, OrderType::kLimit, OrderType::kImmediateOrCancel})
    CHECK(kinder(tick_market(ticks, 2), {.units = 100}, type) == 0);
  CHECK(kinder(tick_market(ticks, 1), {.units = 100}, OrderType::kMarket) == 3);

  // Stray prices in the bars' ranges fill orders that the market never reached.
  Bars bars = mid_bars(ticks);
  for (Bar& bar : bars)
    bar = {bar.time_ns, bar.open, bar.high + 0.04, bar.low - 0.04, bar.close, bar.volume};
  const Market wide = market_of(bars, tick_market(ticks, 2).options());
  CHECK(kinder(wide, {.units = 100}, OrderType::kLimit) == 3);
  CHECK_FALSE(fit_trade_through(wide, span, must(replay_of(wide, span, ticks)), {.units = 100}) ==
              0);
  const Market true_bars = tick_market(ticks, 2);
  CHECK(fit_trade_through(true_bars, span, must(replay_of(true_bars, span, ticks)),
                          {.units = 100}) == 0);
}

}  // namespace
}  // namespace ml::test
