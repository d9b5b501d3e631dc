#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include <ml/base/verdict/verdict.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

constexpr int kBars = 3000;

// Holds an exposure from `lowest` up, and draws another about every `bars` bars.
Strategy rare_trader(std::uint64_t seed, int bars, Exposure lowest = Exposure::kShort) {
  return [=, held = Exposure::kFlat,
          random = Random(seed, Stream::kUser)](const Situation& now) mutable {
    const int low = static_cast<int>(lowest);
    if (random.below(bars, now.index, 0) == 0) {
      held = static_cast<Exposure>(low + random.below(kExposures - low, now.index, 1));
    }
    return FactoredAction{held};
  };
}

// Long while the last bars were calmer than is usual for the synthetic market.
FactoredAction long_when_calm(const Situation& now) {
  return {now.now.volatility < 11 * kBasisPoint ? Exposure::kLong : Exposure::kFlat};
}

// Long unless the price has risen by more than the drift over 100 bars.
FactoredAction long_after_falls(const Situation& now) {
  const double before = now.history[std::max<std::int64_t>(now.index - 100, 0)].close;
  return {now.history.back().close < 1.01 * before ? Exposure::kLong : Exposure::kFlat};
}

Strategy constant(Exposure exposure) {
  return [=](const Situation&) { return FactoredAction{exposure}; };
}

TrackRecord traded(const Market& market, const Strategy& strategy, Span span = {0, kBars}) {
  return must(track_record({{market, span, copies_of(strategy)}}, {.is_synthetic = true}));
}

// Every second one rises, by about four deviations over the span.
Bars noise_bars(std::uint64_t seed) {
  return must(synthetic_bars(
      strong({.bars = kBars, .signal = 0, .drift_bps = seed % 2 == 0 ? 0 : 1.0, .seed = seed})));
}

// For each way of trading, the edges on level markets and those on rising ones.
std::map<std::string, std::array<int, 2>> edges_without_signal(std::uint64_t markets) {
  // Costs would hide false positives, so most cases pay none.
  const MarketOptions free{.costs = kNoCosts};
  const MarketOptions restless{
      .account = {.leverage = 4}, .costs = kNoCosts, .orders = {.dead_band = 0.002}};
  const MarketOptions days{.costs = {0.2, 0.1, 0.1, 0.5},
                           .session = {.open = "01:00", .close = "23:00", .flat_at_close = true},
                           .orders = {.dead_band = 0.002}};
  const MarketOptions interest{.costs = kNoCosts, .carry = {.cash_rate = 1}};
  std::map<std::string, std::array<int, 2>> edges;
  for (std::uint64_t seed = 0; seed < markets; ++seed) {
    const Bars bars = noise_bars(seed);
    const FeatureTable features = must(compute_features(bars, {}));
    const auto count = [&](const char* name, const MarketOptions& options,
                           const Strategy& strategy) {
      const Market market = must(Market::create(bars, features, options, Span{0, kBars}));
      edges[name].at(seed % 2) +=
          assess(traded(market, strategy)).verdict == Verdict::kEdge ? 1 : 0;
    };
    count("moving average", free, moving_average_rule());
    count("long when calm", free, long_when_calm);
    count("long after falls", free, long_after_falls);
    count("rare", free, rare_trader(seed, 50));
    count("rare and long", free, rare_trader(seed, 30, Exposure::kFlat));
    count("very rare", free, rare_trader(seed, 1000));
    count("rare, with interest on cash", interest, rare_trader(seed, 30));
    count("long", free, constant(Exposure::kLong));
    count("half long, rebalanced", restless, constant(Exposure::kHalfLong));
    count("half long, flat at night", days, constant(Exposure::kHalfLong));
  }
  return edges;
}

// A rule with a true rate of 10% would pass once in 5,000 seeds.
TEST_CASE("of 400 markets without a signal, at most 5% give any way of trading an edge") {
  for (const auto& [name, counts] : edges_without_signal(400)) {
    CAPTURE(name);
    CHECK(counts[0] + counts[1] <= 20);
  }
}

TEST_CASE("without a signal, at most 5% of level markets and of rising ones give an edge",
          "[.rates]") {
  constexpr int kEach = 3000;
  for (const auto& [name, counts] : edges_without_signal(2UL * kEach)) {
    WARN(name << ": " << counts[0] << " level and " << counts[1] << " rising, of " << kEach);
    CHECK(std::ranges::max(counts) <= kEach / 20);
  }
}

TEST_CASE("to hold a rising market in calm stretches fools least squares, but not the verdict") {
  constexpr int kLong = 10 * kBars;
  const Market market =
      market_of(must(synthetic_bars(strong({.bars = kLong, .signal = 0, .drift_bps = 1}))),
                {.costs = kNoCosts});
  const TrackRecord record = traded(market, long_when_calm, {0, kLong});
  std::vector<double> held;
  double exposure = 0;
  for (const Period& period : record.periods) {
    held.push_back(period.market_return);
    exposure += period.exposure / (kLong - 1);
  }
  CHECK(fit_intercept(record.agent.returns, held).value_or(Intercept()).p_value < 1e-3);
  const Assessment result = assess(record);
  CHECK(result.intercept.value_or(Intercept()).beta == Approx(exposure));
  CHECK(result.verdict == Verdict::kNoEvidence);
  CHECK_THAT(result.reason, Contains("exposure to the market"));
}

TEST_CASE("of 20 markets with a planted signal, at least 18 give its oracle an edge") {
  int edges = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const SyntheticOptions options = test::strong({.bars = kBars, .seed = seed});
    const Market market = market_of(must(synthetic_bars(options)));
    edges += assess(traded(market, synthetic_oracle(options))).verdict == Verdict::kEdge ? 1 : 0;
  }
  CHECK(edges >= 18);
}

TEST_CASE("the best of 100 trials on noise looks good until it is deflated") {
  const Market market = market_of(noise_bars(0), {.costs = kNoCosts});
  std::vector<TrackRecord> trials(100);
  for (int i = 0; i < 100; ++i) trials[i] = traded(market, rare_trader(i, 10));
  const TrackRecord& best = *std::ranges::max_element(
      trials, {}, [](const TrackRecord& trial) { return trial.agent.performance.sharpe; });
  CHECK(assess(best).verdict == Verdict::kEdge);
  const Assessment deflated = assess(best, {.looks = 100});
  CHECK(deflated.verdict == Verdict::kNoEvidence);
  CHECK(deflated.psr == assess(best).dsr);
  CHECK_THAT(deflated.reason, Contains("could be luck") && Contains("100 looks"));
  CHECK(assess(best, {.looks = deflated.max_looks}).verdict == Verdict::kEdge);
  CHECK(assess(best, {.looks = deflated.max_looks + 1}).verdict == Verdict::kNoEvidence);
  CHECK(assess(trials).verdict == Verdict::kNoEvidence);  // as seeds
}

TEST_CASE("while no costs are stated, an edge needs a profit at 10 bps each way") {
  const auto verdict_at = [](double volatility_bps, const CostOptions& costs) {
    const SyntheticOptions options =
        test::strong({.bars = kBars, .volatility_bps = volatility_bps});
    const Market market = market_of(must(synthetic_bars(options)), {.costs = costs});
    return assess(must(track_record(market, {0, kBars}, copies_of(synthetic_oracle(options)))));
  };
  const Assessment thin = verdict_at(4, {});
  CHECK(thin.verdict == Verdict::kNoEvidence);
  CHECK(thin.break_even_bps < 10);
  CHECK_THAT(thin.reason, Contains("nothing would be left at 10 bps each way"));
  CHECK(verdict_at(4, {.impact = kAssumedImpact}).verdict == Verdict::kNoEvidence);
  CHECK(verdict_at(4, {.taker_fee_bps = kAssumedTakerFeeBps}).verdict == Verdict::kEdge);
  CHECK(verdict_at(40, {}).verdict == Verdict::kEdge);
}

TEST_CASE("each test alone denies an edge, and the reason names it") {
  const Market market = market_of(must(synthetic_bars(strong({.bars = kBars}))));
  TrackRecord record = traded(market, synthetic_oracle(strong()));
  const Assessment sound = assess(record);
  REQUIRE(sound.verdict == Verdict::kEdge);
  CHECK(sound.break_even_costs > 2);
  CHECK(sound.intervals.sharpe.value_or(Interval()).low < record.agent.performance.sharpe);
  CHECK(sound.intervals.sharpe.value_or(Interval()).high > record.agent.performance.sharpe);

  SpanHistory history;
  std::string words;
  SECTION("trades") {
    record.agent.performance.trades = 30;
    CHECK(assess(record).verdict == Verdict::kEdge);
    record.agent.performance.trades = 29;
    words = "it made 29";
  }
  SECTION("costs") {
    record.doubled.performance.net_log_return = 0;
    words = "nothing would be left at doubled costs";
  }
  SECTION("the market") {
    for (std::size_t i = 0; i < record.periods.size(); ++i) {
      record.periods[i].market_return = 2 * record.agent.returns[i];
    }
    words = "exposure to the market";
  }
  SECTION("crossing orders") {
    record.crossing.returns = traded(market, random_exposure(0)).agent.returns;
    words = "When every order crosses the spread";
  }
  SECTION("bars that training saw") {
    history.in_sample_bars = 1;
    words = "not out of sample";
  }
  const Assessment result = assess(record, history);
  CHECK(result.verdict == Verdict::kNoEvidence);
  CHECK_THAT(result.reason, Contains(words));
}

TEST_CASE("a verdict needs 250 bars, and a flat account has no ratios") {
  const Market market = market_of(noise_bars(0), {.carry = {.cash_rate = 0.05}});
  CHECK(assess(traded(market, buy_and_hold(), {0, 249})).verdict == Verdict::kTooLittleData);
  CHECK(assess(traded(market, buy_and_hold(), {0, 2})).verdict == Verdict::kTooLittleData);
  const Assessment flat = assess(traded(market, stay_flat(), {0, 250}));
  CHECK(flat.verdict == Verdict::kNoEvidence);
  CHECK(flat.reason == "It made no trade.");
  CHECK_FALSE((flat.psr || flat.dsr || flat.intercept));
  CHECK_THAT(span_outlook(249, 252), Contains("a verdict needs 250"));
  CHECK_THAT(span_outlook(1009, 252), Contains("(4 years)") && Contains("above about 0.82"));
}

TEST_CASE("of several seeds the median counts, never the best") {
  const Market market = market_of(must(synthetic_bars(strong({.bars = kBars}))));
  const TrackRecord good = traded(market, synthetic_oracle(strong()));
  const TrackRecord idle = traded(market, stay_flat());
  const TrackRecord bad = traded(market, random_exposure(0));
  const Assessment one = assess(std::vector{good, bad, idle});
  CHECK(one.verdict == Verdict::kNoEvidence);
  CHECK(one.median_seed == 2);
  CHECK(one.seeds_with_edge == 1);
  CHECK(one.reason == "The median of 3 seeds made no trade.");
  CHECK(assess(std::vector{good, bad}).verdict == Verdict::kNoEvidence);
  CHECK(assess(std::vector{good, bad, good}).verdict == Verdict::kEdge);
}

}  // namespace
}  // namespace ml::test
