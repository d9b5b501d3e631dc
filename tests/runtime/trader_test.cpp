#include <ranges>

#include <ml/runtime/paper_account.hpp>

#include "runtime/allocations.hpp"
#include "runtime/scripted.hpp"
#include "support/bundles.hpp"
#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

using namespace runtime;
using Catch::Contains;

Input input_at(const Market& market, std::int64_t bar) {
  const BarColumns& columns = market.extra_columns();
  return {.bar = market.bars()[bar], .quotes = {columns[0].values[bar], columns[1].values[bar]}};
}

Trader trader_of(const Bundle& bundle, const TraderOptions& options = {}) {
  return must(Trader::create({&bundle, 1}, options));
}

struct Live {
  explicit Live(const MarketOptions& options = {}) : market(market_of(thin_bars(900), options)) {
    for (; next < kWarmupBars; ++next) must(trader.warm_up(input_at(market, next)));
  }

  Decision step(double equity, const std::vector<Trade>& fills = {}) {
    return must(trader.decide(input_at(market, next++), {equity, fills}));
  }
  const PositionState<double>& position() const { return trader.instrument().position(); }

  Market market;
  Bundle bundle = bundle_of(random_policy({.branches = {5, 3, 3}}), market);
  Target script{.exposure = 1};
  Trader trader = trader_of(bundle, {.make_adviser = scripted(&script)});
  std::int64_t next = 0;
};

TEST_CASE(
    "fed bar by bar, the runtime takes the backtest's action on every bar, and allocates nothing") {
  const PolicyHead head = GENERATE(from_range(market_heads()));
  const auto [kind, options] =
      GENERATE(table<std::string, MarketOptions>({{"plain", {}},
                                                  {"real", real_account()},
                                                  {"ruined",
                                                   {.account = {.leverage = 300},
                                                    .costs = {.spread_bps = 30},
                                                    .orders = {.volume_share = 0.5}}}}));
  const Policy policy =
      GENERATE(false, true) ? quantized(random_policy(head)) : random_policy(head);
  CAPTURE(kind);
  const Market market = market_of(thin_bars(2000), options);
  const Span span{300, market.size()};
  const Backtest expected = must(backtest(market, span, policy, 5));
  REQUIRE((kind == "real") == (expected.performance.breaches > 0));
  REQUIRE((kind == "ruined") == expected.ruined);

  const Bundle bundle = bundle_of(policy, market, 5);
  PaperAccount account =
      must(PaperAccount::create(trader_of(bundle, {.guards = GENERATE(false, true)}), bundle));
  for (std::int64_t bar = 0; bar < span.begin; ++bar) must(account.warm_up(input_at(market, bar)));
  std::vector<BacktestRow> rows = expected.rows;
  const std::int64_t before = allocations();
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    const Decision decision = must(account.decide(input_at(market, bar)));
    BacktestRow& row = rows[bar - span.begin];
    row.action = decision.action.index();
    row.position = decision.position;
    row.equity = account.equity();
    row.halted = account.trader().instrument().account().halted();
  }
  const std::int64_t after = allocations();
  CHECK(after == before);
  CHECK(std::ranges::mismatch(rows, expected.rows).in1 - rows.begin() == span.size());
}

TEST_CASE_METHOD(Live, "the position follows the real fills, through a rejection and parts") {
  const double price = market.bars()[next].close;
  const Decision first = step(50'000);
  CHECK(first.units == Approx(50'000 / price));

  const Decision rejected = step(50'000);
  CHECK(rejected.position == 0);
  CHECK(position().last_miss == 1);

  const double tenth = rejected.units / 10;
  const Decision partial = step(50'100, {{tenth, 100}, {2 * tenth, 103}});
  CHECK(partial.position == Approx(3 * tenth));
  CHECK(position().entry_price == Approx(102));
  CHECK(position().last_miss == Approx(0.7));
  CHECK(partial.units == Approx((50'100 / market.bars()[next - 1].close) - (3 * tenth)));

  script = {};
  CHECK(step(49'000).units == -partial.position);
  CHECK(trader.instrument().account().drawdown() == Approx(1 - (49'000.0 / 50'100)));
  CHECK(position().bars_held == 2);
  const double third = partial.position / 3;
  CHECK(step(49'000, {{-third, 99}, {-0.7 * third, 99}, {-1.3 * third, 99}}).units == 0);
  CHECK(position().units == 0);
}

TEST_CASE("a trader that is saved and restored at every bar decides as an unbroken one") {
  const Market market = market_of(thin_bars(900), real_account());
  const Bundle bundle = bundle_of(random_policy({.branches = {5, 3, 3}}), market);
  Trader unbroken = trader_of(bundle);
  std::string state = unbroken.save();
  Trade fill;
  int open = 0;
  for (std::int64_t bar = 0; bar < market.size(); ++bar) {
    Trader restarted = trader_of(bundle);
    must(restarted.restore(state));
    const Account account{1e5 * std::pow(market.bars()[bar].close / market.bars()[0].close, 0.5),
                          {&fill, 1}};
    const Decision decision = must(unbroken.decide(input_at(market, bar), account));
    REQUIRE(must(restarted.decide(input_at(market, bar), account)) == decision);
    REQUIRE((decision.standing == Standing::kWarmingUp) == (bar < kWarmupBars));
    state = restarted.save();
    fill = {decision.units * static_cast<double>(bar % 3) / 2, market.bars()[bar].close};
    open += decision.position != 0 ? 1 : 0;
  }
  CHECK(open > 100);
}

TEST_CASE_METHOD(Live, "a position that is open at the start is taken over") {
  script = {};
  CHECK(step(1e5, {{-40, 98}}).units == 40);
  CHECK(position().entry_price == 98);
  CHECK(position().last_fill == 0);
}

TEST_CASE_METHOD(Live, "what is refused leaves the state as it was") {
  step(1e5);
  const std::string state = trader.save();
  const auto refuses = [&](const std::string& words, const auto& spoil) {
    Input input = input_at(market, next);
    Trade fill{1, 100};
    Account account{1e5, {&fill, 1}};
    spoil(input, account, fill);
    const Status status = trader.decide(input, account).status();
    CHECK(kind_of(status) == ErrorKind::kData);
    CHECK_THAT(message_of(status), Contains(words));
    CHECK(trader.save() == state);
  };
  const double extra = 1;
  refuses("is repeated", [&](Input& input, auto&...) { input = input_at(market, next - 1); });
  refuses("out of order", [&](Input& input, auto&...) { input = input_at(market, 3); });
  refuses("is stale", [](Input& input, auto&...) {
    input.now_ns = input.bar.time_ns + (601 * kNanosPerSecond);
  });
  refuses("has not begun", [](Input& input, auto&...) { input.now_ns = input.bar.time_ns - 1; });
  refuses("nanoseconds", [](Input& input, auto&...) { input.bar.time_ns = INT64_MAX; });
  refuses("close is not a finite", [](Input& input, auto&...) { input.bar.close = NAN; });
  refuses("below low", [](Input& input, auto&...) { input.bar.high = input.bar.low / 2; });
  refuses("0 extra features", [&](Input& input, auto&...) { input.extra = {&extra, 1}; });
  refuses("equity", [](Input&, Account& account, Trade&) { account.equity = INFINITY; });
  refuses("equity", [](Input&, Account& account, Trade&) { account.equity = 0; });
  refuses("a fill", [](Input&, Account&, Trade& fill) { fill.price = 0; });

  for (std::size_t at = 0; at < state.size(); at += 7) {
    std::string damaged = state;
    ++damaged[at];
    REQUIRE(kind_of(trader.restore(damaged)) == ErrorKind::kCheckpoint);
    REQUIRE_FALSE(trader.restore(state.substr(0, at)).ok());
  }
  bundle.fit.interval_s = 60;
  CHECK_THAT(message_of(trader_of(bundle).restore(state)), Contains("length of a bar"));
  Input timely = input_at(market, next);
  timely.now_ns = timely.bar.time_ns + (599 * kNanosPerSecond);
  CHECK(trader.decide(timely, {1e5}).ok());
}

TEST_CASE("exposures between the five are traded live as in the backtest") {
  const Market market = market_of(thin_bars(600), real_account());
  const Strategy rule = [](const Situation& now) {
    return now.route(std::tanh(static_cast<double>(now.observation[0]))).within(now.mask);
  };
  const Span span{300, market.size()};
  const Backtest expected = must(backtest(market, span, rule));
  const Bundle bundle = bundle_of(random_policy({.branches = {5}}), market);
  const TraderOptions options{.make_adviser = [&](const Bundle&) { return Strategy(rule); },
                              .guards = false};
  PaperAccount paper = must(PaperAccount::create(trader_of(bundle, options), bundle));
  for (std::int64_t bar = 0; bar < span.begin; ++bar) must(paper.warm_up(input_at(market, bar)));

  int between = 0;
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    const Decision decision = must(paper.decide(input_at(market, bar)));
    const BacktestRow& row = expected.rows[bar - span.begin];
    REQUIRE(decision.exposure == row.exposure);
    REQUIRE(paper.equity() == Approx(row.equity).epsilon(1e-12));
    between += row.exposure != share_of(decision.action.exposure) ? 1 : 0;
  }
  CHECK(between > 20);
}

TEST_CASE("a rule that reads its lookback of bars trades as in the backtest, across restarts") {
  constexpr int kLookback = 25;
  const Market market = market_of(thin_bars(500), real_account());
  const Strategy rule(
      [](const Situation& now) {
        const auto bars = now.history.last(std::min<std::size_t>(kLookback, now.history.size()));
        return now.route(std::tanh(100 * (bars.back().close / bars.front().open - 1)))
            .within(now.mask);
      },
      kLookback);
  const Span span{300, market.size()};
  const Backtest expected = must(backtest(market, span, rule));
  const Bundle bundle = bundle_of(random_policy({.branches = {5}}), market);
  const TraderOptions options{.make_adviser = [&](const Bundle&) { return Strategy(rule); },
                              .guards = false};
  const PaperAccount fresh = must(PaperAccount::create(trader_of(bundle, options), bundle));
  PaperAccount paper = fresh;
  for (std::int64_t bar = 0; bar < span.begin; ++bar) must(paper.warm_up(input_at(market, bar)));
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    if (bar % 7 == 0) must(paper.restore(std::exchange(paper, fresh).save()));
    REQUIRE(must(paper.decide(input_at(market, bar))).exposure ==
            expected.rows[bar - span.begin].exposure);
  }
  CHECK(expected.performance.trades > 10);
}

TEST_CASE("output that is not finite or breaks a limit goes flat") {
  Live live({.account = {.allow_short = false}});
  live.step(1e5, {{10, 100}});
  for (const Target& bad :
       {Target{.exposure = 1, .gain = NAN}, Target{-1}, Target{-0.01}, Target{1.01}, Target{NAN}}) {
    live.script = bad;
    const Decision decision = live.step(1e5);
    CHECK(decision.standing == Standing::kGuarded);
    CHECK(decision.units == -10);
  }
  for (const PolicyHead& head : market_heads()) {
    Policy huge = random_policy(head);
    for (PolicyLayer& layer : std::views::join(huge.stages)) {
      for (float& weight : layer.weight) weight *= 1e30F;
    }
    Trader trader = trader_of(bundle_of(huge, live.market));
    must(trader.restore(live.trader.save()));
    CHECK(must(trader.decide(input_at(live.market, live.next), {1e5})).standing ==
          Standing::kGuarded);
  }
}

TEST_CASE("a loss limit halts, and a session's end is announced and enforced") {
  Live limited({.account = {.max_drawdown = 0.1}});
  limited.step(1e5, {{10, 100}});
  CHECK(limited.step(91'000).standing == Standing::kTrading);
  const Decision breach = limited.step(89'000);
  CHECK(breach.standing == Standing::kHalted);
  CHECK(breach.units == -10);

  Trader cold = trader_of(limited.bundle);
  const Trade open{10, 100};
  CHECK(must(cold.decide({limited.market.bars()[0]}, {1e5, {&open, 1}})).units == 0);
  CHECK(must(cold.decide({limited.market.bars()[1]}, {85'000})).units == -10);

  Live daily({.session = {.open = "00:00", .close = "20:00", .flat_at_close = true}});
  Decision decision = daily.step(1e5, {{10, 100}});
  while (!decision.close_with_next_bar) decision = daily.step(1e5);
  CHECK_THAT(format_time(daily.market.bars()[daily.next].time_ns), Contains("T19:55"));
  decision = daily.step(1e5);
  CHECK(decision.standing == Standing::kClosing);
  CHECK(decision.units == -10);
}

TEST_CASE("a limit order is priced on the tick, behind the close or within reach of it") {
  Live live({.instrument = {.tick = 0.05}});
  const auto [exposure, side] =
      GENERATE(std::pair(Exposure::kLong, 1), std::pair(Exposure::kShort, -1));
  for (const OrderType type : {OrderType::kLimit, OrderType::kImmediateOrCancel}) {
    live.script = Target::of(
        {exposure, type, type == OrderType::kLimit ? Urgency::kPatient : Urgency::kAggressive});
    const double price = live.step(1e5).limit_price;
    const MarketBar<double>& now = live.market.columns()[live.next - 1];
    const double reach = now.price * (now.half_spread + (now.volatility / 2));
    const double beyond = side * (price - now.price);
    CHECK(price == std::round(20 * price) / 20);
    CHECK(beyond <= (type == OrderType::kLimit ? -reach : reach) + 1e-4);
    CHECK(beyond > (type == OrderType::kLimit ? -reach - 0.1 : reach - 0.05));
  }
}

TEST_CASE_METHOD(Live, "a feature that leaves its training span is named") {
  while (next < 600) REQUIRE(step(1e5).drifting_feature == -1);
  Decision decision;
  for (; next < 900; ++next) {
    Bar bar = market.bars()[next];
    bar.low /= 1.5;
    bar.high *= 1.5;
    decision = must(trader.decide({bar}, {1e5}));
  }
  CHECK_THAT(trader.feature_names().at(decision.drifting_feature),
             Contains("range") || Contains("atr"));
}

TEST_CASE("an ensemble votes or takes the mean, and says how far its members differ") {
  const std::vector<Target> targets = {
      {.exposure = 1, .order = OrderType::kLimit, .confidence = 0.8F},
      {.exposure = 0.5, .confidence = 0.4F},
      {.exposure = -1, .confidence = 0.9F}};
  const auto of = [&](const std::vector<double>& weights, Combine rule) {
    return combine(targets, weights, rule);
  };
  const Consensus voted = of({2, 1, 1}, Combine::kVote);
  CHECK(voted.target.value_or(Target()).nearest_action() == targets[0].nearest_action());
  CHECK(voted.confidence == Approx(0.5));
  CHECK(voted.disagreement == Approx(std::sqrt((3.25 / 4) - (0.375 * 0.375))));
  CHECK(of({1, 1, 1}, Combine::kVote).exposure == 0);
  CHECK(of({2, 2, 1}, Combine::kVote).exposure == 0.5);
  CHECK(of({2, 1, 1}, Combine::kMean).exposure == Approx(0.375));
  CHECK(of({1, 4, 3}, Combine::kMean).exposure == 0);
  CHECK(of({1, 3, 2.5}, Combine::kMean).exposure == 0);  // not its rounding error
  CHECK(of({3, 1, 1}, Combine::kMean).target.value_or(Target()).confidence == 0.4F);
  CHECK_FALSE(of({1, 1, 9}, Combine::kMean).target);  // none asked for it
}

TEST_CASE("a member with most of the weight decides, through its own normaliser") {
  const Bars bars = thin_bars(600);
  const Market market = market_of(bars);
  const std::vector bundles = {
      bundle_of(random_policy({.branches = {5}}, 1), market),
      bundle_of(random_policy({.branches = {5, 3, 3}}, 2), market_of(bars, {}, Span{0, 150}))};
  Trader both = must(Trader::create(bundles, {.weights = {1, 3}}));
  Trader alone = trader_of(bundles[1]);
  float disagreement = 0;
  for (const Bar& bar : bars) {
    const Decision decision = must(both.decide({bar}, {1e5}));
    REQUIRE(decision.action == must(alone.decide({bar}, {1e5})).action);
    disagreement = std::max(disagreement, decision.disagreement);
  }
  CHECK(disagreement == Approx(std::sqrt(0.75)));
  CHECK_FALSE(Trader::create(bundles, {.weights = {1}}).ok());
  std::vector unlike = bundles;
  unlike[1].market.session.zone = "Asia/Tokyo";
  CHECK_THAT(message_of(Trader::create(unlike).status()), Contains("bundle 2 cannot join"));
}

}  // namespace
}  // namespace ml::test
