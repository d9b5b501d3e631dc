// What keeps a live trader from adding risk that nobody asked for.
#include <chrono>
#include <cmath>

#include <ml/runtime/mltrade.h>
#include <ml/runtime/paper_account.hpp>

#include "runtime/scripted.hpp"
#include "support/bundles.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

using namespace runtime;
using Catch::Contains;

constexpr std::int64_t kHourNs = 3600 * kNanosPerSecond;

// An hourly model that wants to be long and holds 100 units, after 100 bars up to a Friday at
// 20:00.
struct Hourly {
  explicit Hourly(const MarketOptions& options = {})
      : bundle(bundle_of(
            random_policy({.branches = {5, 3, 3}}),
            market_of(must(synthetic_bars({.bars = 300, .signal = 0.1, .volatility_bps = 11})),
                      options))) {
    for (int bar = 0; bar < 99; ++bar) must(trader.warm_up({next(1)}));
    const Trade held{100, 100};
    must(trader.decide({next(1)}, {1e5, {&held, 1}}));
  }

  Trader create(const Bundle& model, const Limits& limits = {}) const {
    return must(Trader::create({&model, 1}, {.make_adviser = scripted(&script), .limits = limits}));
  }

  Bar next(double hours, double scale = 1) {
    time_ns += std::llround(hours * kHourNs);
    const double price = scale * (100 + (0.2 * std::sin(++bars)));
    return {time_ns, price, 1.001 * price, 0.999 * price, price, 1e9};
  }

  Decision after(double hours, double scale = 1, const Account& account = {1e5}) {
    return must(trader.decide({next(hours, scale)}, account));
  }

  // The model cannot buy more or go short, and can still sell.
  void check_distrusts(Distrust cause, double hours, double scale = 1) {
    const Bar bar = next(hours, scale);
    for (const Exposure wanted : {Exposure::kShort, Exposure::kFlat, Exposure::kLong}) {
      script = Target::of({wanted, OrderType::kLimit});
      Trader restarted = create(bundle);
      must(restarted.restore(trader.save()));
      const Decision decision = must(restarted.decide({bar}, {1e5}));
      CHECK((decision.standing == Standing::kUntrusted && decision.distrust == cause));
      CHECK(decision.limit_price == 0);
      CHECK((wanted == Exposure::kLong ? decision.units <= 0 : decision.units == -100));
    }
    must(trader.decide({bar}, {1e5}));
  }

  Bundle bundle;
  Target script{.exposure = 1};
  Trader trader = create(bundle);
  std::int64_t time_ns = time_of("2024-03-08T20:00") - (100 * kHourNs);
  int bars = 0;
};

TEST_CASE_METHOD(Hourly, "weekends, holidays and a few missing bars are traded through") {
  for (const double hours : {66.0, 1.0, 18.0, 1.0, 2.0, 3.0, 2.0, 1.0, 42.0, 1.0, 114.0}) {
    CAPTURE(hours);
    CHECK(after(hours).units > 800);
  }
  CHECK(after(1, 0.85).standing == Standing::kTrading);
}

TEST_CASE_METHOD(Hourly, "after a long gap no risk is added until the windows are full again") {
  check_distrusts(Distrust::kGap, 5000);
  for (int bar = 1; bar < kWarmupBars; ++bar) REQUIRE(after(1).units == 0);
  CHECK(after(1).units > 800);
}

TEST_CASE_METHOD(Hourly, "bars of another length add no risk") {
  const auto [hours, unnoticed] =
      GENERATE(table<double, int>({{24, 1}, {4, 1}, {2, 7}, {0.5, 7}, {1 / 60.0, 0}}));
  for (int bar = 0; bar < unnoticed; ++bar) after(hours);
  for (int bar = 0; bar < 20; ++bar) check_distrusts(Distrust::kBarLength, hours);
}

TEST_CASE("a bad print adds no risk and leaves no trace, and a new level is waited out") {
  Hourly live({.account = {.max_drawdown = 0.05}});
  const double scale = GENERATE(100.0, 0.01);
  live.check_distrusts(Distrust::kPriceJump, 1, scale);
  CHECK(live.after(1).units == Approx(900).epsilon(0.01));
  CHECK(live.trader.instrument().now().volatility < 0.01);

  for (int bar = 0; bar < 1 + kWarmupBars; ++bar)
    REQUIRE(live.after(1, scale).distrust == Distrust::kPriceJump);
  CHECK(live.after(1, scale).distrust == Distrust::kNone);
}

TEST_CASE("equity that is marked at a bad print sets no peak") {
  Hourly live({.account = {.max_drawdown = 0.05}});
  CHECK(live.after(1, 100, {1e6}).distrust == Distrust::kPriceJump);
  CHECK(live.after(1).standing == Standing::kTrading);
}

TEST_CASE_METHOD(Hourly, "a market that trades on Saturdays has no long weekends") {
  for (int bar = 0; bar < 7 * 24; ++bar) after(1);
  check_distrusts(Distrust::kGap, 114);
}

TEST_CASE_METHOD(Hourly, "a mistyped year does not shut out the bars after it") {
  Bar mistyped = next(1);
  mistyped.time_ns = time_of("2124-03-08T21:00");
  CHECK_THAT(message_of(trader.warm_up({mistyped})), Contains("has not begun"));
  CHECK(after(1).standing == Standing::kTrading);
}

TEST_CASE_METHOD(Hourly, "a daily bar ends in the evening only where the market has weekends") {
  bundle.fit.interval_s = 86'400;
  const bool has_saturdays = GENERATE(false, true);
  trader = create(bundle);
  time_ns = time_of("2024-03-07T00:00");
  must(trader.warm_up({next(24)}));
  if (has_saturdays) must(trader.warm_up({next(24)}));
  must(trader.warm_up({next(has_saturdays ? 48 : 72)}));
  const Bar tuesday = next(24);
  CHECK_FALSE(trader.warm_up({.bar = tuesday, .now_ns = time_of("2024-03-12T15:00")}).ok());
  CHECK(trader.warm_up({.bar = tuesday, .now_ns = time_of("2024-03-12T21:00")}).ok() !=
        has_saturdays);
}

TEST_CASE("a real crash still halts, and closes the position at once") {
  Hourly live({.account = {.max_drawdown = 0.05}});
  const Decision decision = live.after(1, 0.1, {91'000});
  CHECK((decision.standing == Standing::kHalted && decision.units == -100));
}

TEST_CASE_METHOD(Hourly, "a bar that is under way is refused, and taken once it has finished") {
  const Bar bar = next(1);
  const Input early{.bar = bar, .now_ns = bar.time_ns + (5 * kNanosPerSecond)};
  CHECK_THAT(message_of(trader.decide(early, {1e5}).status()), Contains("has not finished"));
  CHECK_FALSE(trader.warm_up(early).ok());
  CHECK(trader.decide({.bar = bar, .now_ns = bar.time_ns + kHourNs - kNanosPerSecond}, {1e5}).ok());

  Bar current = bar;
  current.time_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() -
      kNanosPerSecond;
  CHECK_THAT(message_of(trader.warm_up({current})), Contains("has not finished"));

  // The last bar of a session is short.
  bundle.market.session = {.zone = "America/New_York", .open = "09:30", .close = "16:00"};
  current.time_ns = time_of("2024-03-08T20:30");
  CHECK_FALSE(create(bundle).warm_up({.bar = current, .now_ns = time_of("2024-03-08T20:59")}).ok());
  CHECK(create(bundle).warm_up({.bar = current, .now_ns = time_of("2024-03-08T21:00")}).ok());
}

TEST_CASE_METHOD(Hourly, "while the broker's position differs, orders only reduce what both hold") {
  CHECK(after(1, 1, {.equity = 1e5, .position = 100}).distrust == Distrust::kNone);
  CHECK(after(1, 1, {.equity = 1e5, .position = 1000}).units == 0);
  script = {};
  CHECK(after(1, 1, {.equity = 1e5, .position = 40}).units == -40);
  CHECK(after(1, 1, {.equity = 1e5, .position = -40}).units == 0);
  CHECK(after(1, 1, {.equity = 1e5, .position = 0}).distrust == Distrust::kPositionMismatch);
  const std::string state = trader.save();
  trader = create(bundle);
  must(trader.restore(state));
  CHECK(after(1).distrust == Distrust::kPositionMismatch);
  const Trade missing{-60, 100};
  CHECK(after(1, 1, {.equity = 1e5, .fills = {&missing, 1}, .position = 40}).standing ==
        Standing::kTrading);

  const Decision first = must(create(bundle).decide({next(1)}, {.equity = 1e5, .position = 7}));
  CHECK((first.position == 7 && first.distrust == Distrust::kNone));
}

TEST_CASE_METHOD(Hourly,
                 "an operator's limits hold without training, and no other model loosens them") {
  must(trader.set_limits({.tick = 0.25, .lot = 0.1, .max_position = 300.35, .max_drawdown = 0.1}));
  CHECK_FALSE(trader.set_limits({.lot = -1}).ok());
  script.order = OrderType::kLimit;
  Bundle looser = bundle;
  looser.market.account.leverage = 5;
  const std::string state = trader.save();
  trader = create(looser);
  must(trader.restore(state));
  const Decision decision = after(1);
  CHECK(decision.units == 200.3);
  CHECK(std::fmod(decision.limit_price, 0.25) == 0);
  CHECK(trader.instrument().limits().leverage == 1);
  CHECK(after(1, 1, {89'000}).standing == Standing::kHalted);

  trader = create(looser, {.max_position = 60, .max_drawdown = 1});
  must(trader.restore(state));
  CHECK(after(1, 1, {89'000}).units == -40);
  must(trader.set_limits({.lot = 30}));
  CHECK(after(1, 1, {89'000}).units == -60);
}

TEST_CASE("a paper account that is saved and restored at every bar trades as an unbroken one") {
  const Market market = market_of(thin_bars(600), real_account());
  const Bundle bundle = bundle_of(random_policy({.branches = {5, 3, 3}}), market);
  const PaperAccount fresh = must(PaperAccount::create(must(Trader::create({&bundle, 1})), bundle));
  PaperAccount unbroken = fresh;
  const QuoteColumns quotes(market.extra_columns(), market.options());
  for (std::int64_t bar = 0; bar < market.size(); ++bar) {
    PaperAccount restarted = fresh;
    must(restarted.restore(unbroken.save()));
    const Input input{.bar = market.bars()[bar], .quotes = quotes.at(bar)};
    REQUIRE(must(restarted.decide(input)) == must(unbroken.decide(input)));
    REQUIRE(restarted.equity() == unbroken.equity());
  }
  CHECK(unbroken.equity() != market.options().account.equity);
  CHECK_FALSE(unbroken.restore("short").ok());
}

TEST_CASE_METHOD(Hourly, "C can set a limit, state the position and read why an order was held") {
  const TempDir dir;
  must(write_bundle(bundle, dir.path()));
  const char* folder = dir.path().c_str();
  mlt_trader* own = nullptr;
  REQUIRE(mlt_open(&folder, 1, nullptr, &own) == 0);
  CHECK(mlt_set_limit(own, "costs.impact", "1") == 2);
  CHECK(mlt_set_limit(own, "account.max_position", "3") == 0);
  const mlt_account account{.equity = 1e5};
  mlt_decision decision{};
  const auto decide = [&](double position) {
    const Bar bar = next(1);
    const mlt_bar input{bar.time_ns, bar.open, bar.high, bar.low, bar.close, bar.volume};
    REQUIRE(mlt_decide_holding(own, &input, &account, position, &decision) == 0);
  };
  double largest = 0;
  for (int bar = 0; bar < 100; ++bar) {
    decide(0);
    largest = std::max(largest, std::abs(decision.units));
  }
  CHECK(largest == 3);
  decide(5);
  CHECK(decision.standing == MLT_UNTRUSTED);
  CHECK_THAT(mlt_distrust(own), Contains("broker's position"));
  mlt_close(own);
}

TEST_CASE_METHOD(Hourly, "in C, a copy and a restored trader decide as the one that warmed up") {
  const TempDir dir;
  must(write_bundle(bundle, dir.path()));
  const char* folder = dir.path().c_str();
  const auto next_bar = [&] {
    const Bar bar = next(1);
    return mlt_bar{bar.time_ns, bar.open, bar.high, bar.low, bar.close, bar.volume};
  };
  std::array<mlt_trader*, 3> traders{};
  auto& [warmed, copied, restored] = traders;
  REQUIRE(mlt_open(&folder, 1, nullptr, &warmed) == 0);
  for (int count = 0; count < 100; ++count) {
    const mlt_bar bar = next_bar();
    REQUIRE(mlt_warm_up(warmed, &bar) == 0);
  }
  REQUIRE(mlt_copy(warmed, &copied) == 0);
  std::string state(mlt_save(warmed, nullptr, 0), 0);
  REQUIRE(mlt_save(warmed, state.data(), state.size()) == state.size());
  REQUIRE(mlt_open(&folder, 1, nullptr, &restored) == 0);
  CHECK(mlt_restore(restored, state.data(), state.size() / 2) != 0);
  REQUIRE(mlt_restore(restored, state.data(), state.size()) == 0);

  const mlt_account account{.equity = 1e5};
  int orders = 0;
  for (int count = 0; count < 30; ++count) {
    const mlt_bar bar = next_bar();
    mlt_decision expected{};
    REQUIRE(mlt_decide(warmed, &bar, &account, &expected) == 0);
    orders += expected.units != 0 ? 1 : 0;
    for (mlt_trader* other : {copied, restored}) {
      mlt_decision decision{};
      REQUIRE(mlt_decide(other, &bar, &account, &decision) == 0);
      CHECK(decision.units == expected.units);
      CHECK(decision.confidence == expected.confidence);
    }
  }
  CHECK(orders > 0);
  for (mlt_trader* own : traders) mlt_close(own);
}

}  // namespace
}  // namespace ml::test
