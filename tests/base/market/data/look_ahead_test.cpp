#include <cmath>
#include <functional>
#include <map>
#include <vector>

#include <ml/base/market/data/detail/look_ahead.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>
#include <ml/base/verdict/verdict.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"
#include "support/results.hpp"
#include "support/traps.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

constexpr int kColumnBars = 6000;

std::vector<double> column_of(const std::function<double(int)>& value_at) {
  std::vector<double> values(kColumnBars);
  for (int bar = 0; bar < kColumnBars; ++bar) values[bar] = value_at(bar);
  return values;
}

double log_close(const Bars& bars, int bar) {
  return std::log(bars[std::clamp(bar, 0, kColumnBars - 1)].close);
}

TEST_CASE("a column that knows the future is found, with the evidence") {
  const Bars bars = bars_of(true_trades({.bars = kColumnBars, .seed = GENERATE(0U, 1U, 2U)}));
  const auto move = [&](int from, int to) { return log_close(bars, to) - log_close(bars, from); };
  const auto period_return = [&](int length) {
    return [&, length](int bar) {
      return move((bar / length * length) - 1, (bar / length * length) + length - 1);
    };
  };
  const auto centred = [&](int bar) {
    double sum = 0;
    for (int other = bar - 24; other <= bar + 24; ++other) sum += move(bar, other);
    return sum / 49;
  };
  const auto evidence = [&](const std::function<double(int)>& value_at) {
    return look_ahead_evidence(bars, column_of(value_at)).value_or("");
  };
  CHECK_THAT(evidence([&](int bar) { return move(bar, bar + 1); }),
             Contains("its value") && Contains("the next return"));
  CHECK_THAT(evidence([&](int bar) { return move(bar, bar + 100) > 0 ? 1 : 0; }),
             Contains("the return of the next"));
  CHECK_THAT(evidence([&](int bar) { return move(bar + 39, bar + 40); }),
             Contains("40 bars later"));
  CHECK_THAT(evidence([&](int bar) { return log_close(bars, bar + 7); }),
             Contains("its change") && Contains("7 bars later"));
  CHECK_THAT(evidence(period_return(24)), Contains("where it jumps"));
  CHECK_FALSE(evidence(period_return(72)).empty());
  CHECK_FALSE(evidence(centred).empty());
  CHECK_FALSE(evidence([&](int bar) { return bar < 500 ? NAN : centred(bar); }).empty());
}

TEST_CASE("an honest column is left alone, however slow, and so is one made from the past") {
  const std::uint64_t seed = GENERATE(range(0, 5));
  for (const double memory : {1, 10, 50, 200}) {
    CAPTURE(seed, memory);
    const std::vector<double> drive = slow_drive(kColumnBars, 0.1, memory, seed);
    CHECK(look_ahead_evidence(
              bars_of(true_trades({.bars = kColumnBars, .seed = seed, .drive = drive})), drive)
              .value_or("")
              .empty());
  }
  const std::vector<double> noise = slow_drive(kColumnBars, 0.1, 1, seed);
  const std::vector<double> daily = column_of([&](int bar) { return noise[bar / 24]; });
  CHECK_FALSE(look_ahead_evidence(
      bars_of(true_trades({.bars = kColumnBars, .seed = seed, .drive = daily})), daily));

  const Bars bars = bars_of(bounced(true_trades({.bars = kColumnBars, .seed = seed}), 0.006));
  for (const int back : {1, 2, 50, kColumnBars}) {
    CHECK_FALSE(look_ahead_evidence(bars, column_of([&](int bar) {
                                      return log_close(bars, bar) - log_close(bars, bar - back);
                                    })));
  }
  CHECK_FALSE(look_ahead_evidence(bars, column_of([](int) { return 1; })));
  CHECK_FALSE(look_ahead_evidence({}, {}));
}

// Holds the side of the sum of the user's features, here two, before they were normalised.
Assessment verdict_with(const Bars& bars, const std::vector<double>& first,
                        const std::vector<double>& second, std::vector<std::string> trusted = {},
                        double size = 1) {
  const FeatureTable own = compute_features(bars);
  FeatureTable table{
      .width = own.width + 2, .regimes = own.regimes, .extra_names = {"first", "second"}};
  for (int bar = 0; bar < kColumnBars; ++bar) {
    table.values.insert(table.values.end(), own.row(bar).begin(), own.row(bar).end());
    table.values.insert(table.values.end(),
                        {static_cast<float>(first[bar]), static_cast<float>(second[bar])});
  }
  const Market market = must(Market::create(bars, table, {.costs = {1, 0.5}}, Span{0, 1000}));
  const Strategy strategy = [&](const Situation& now) {
    return Target{first[now.index] + second[now.index] > 0 ? size : -size};
  };
  return assess(must(track_record({{market, {1000, kColumnBars}, copies_of(strategy)}},
                                  {.trusted_features = std::move(trusted)})));
}

TEST_CASE("look-ahead denies an edge and names the column, unless that is trusted") {
  const std::vector<double> drive = slow_drive(kColumnBars, 0.1, 50);
  const Bars bars = bars_of(true_trades({.bars = kColumnBars, .drive = drive}));
  const std::vector<double> none(kColumnBars);
  CHECK(verdict_with(bars, drive, none).verdict == Verdict::kEdge);

  const auto label =
      column_of([&](int bar) { return log_close(bars, bar + 1) - log_close(bars, bar); });
  const Assessment leaky = verdict_with(bars, none, label, {"first"});
  CHECK(leaky.verdict == Verdict::kNoEvidence);
  CHECK_THAT(leaky.reason, Contains("the column 'second'") && Contains("correlates by"));
  CHECK(verdict_with(bars, none, label, {"second"}).verdict == Verdict::kEdge);

  const std::vector<double> mask = slow_drive(kColumnBars, 1, 1, 9);
  const Assessment together =
      verdict_with(bars, mask, column_of([&](int bar) { return label[bar] - mask[bar]; }));
  CHECK(together.verdict == Verdict::kNoEvidence);
  CHECK_THAT(together.reason, Contains("the position taken from 'first', 'second'"));
  const auto masked = column_of([&](int bar) { return label[bar] - mask[bar]; });
  CHECK(verdict_with(bars, mask, masked, {"first"}).verdict == Verdict::kNoEvidence);
  // The nearest of the five exposures is flat throughout.
  CHECK_THAT(verdict_with(bars, mask, masked, {}, 0.2).reason, Contains("the position taken from"));
}

TEST_CASE("a forgotten shift shows in the trades of many instruments, where each has too few") {
  const std::vector<InstrumentBars> all =
      must(synthetic_panel({.bars = 700, .signal = 0.003, .instruments = 30}));
  const auto evidence = [&all](int ahead) {
    std::vector<std::vector<double>> exposures(all.size());
    std::vector<ColumnOnBars> columns;
    for (const InstrumentBars& own : all) {
      std::vector<double>& values = exposures[columns.size()];
      for (int bar = 0; bar < 699; ++bar)
        values.push_back(bar > 400 && own.bars[bar + ahead].close > own.bars[bar - 400].close ? 1
                                                                                              : 0);
      columns.push_back({std::span(own.bars).first(699), values});
    }
    return pooled_look_ahead_evidence(columns);
  };
  CHECK(evidence(1));
  CHECK_FALSE(evidence(0));
}

TEST_CASE("a fit on the whole sample shows across instruments, and a real trend is not accused") {
  const auto evidence = [](double signal, const auto& exposure) {
    const std::vector<InstrumentBars> all =
        must(synthetic_panel({.bars = 2000, .signal = signal, .instruments = 40}));
    std::vector<std::vector<double>> exposures(all.size());
    std::vector<ColumnOnBars> columns;
    for (const InstrumentBars& own : all) {
      std::vector<double>& values = exposures[columns.size()];
      for (int bar = 0; bar < 2000; ++bar) values.push_back(exposure(own.bars, bar));
      columns.push_back({own.bars, values});
    }
    return pooled_look_ahead_evidence(columns).value_or("none");
  };
  const auto towards_the_mean = [](const Bars& bars, int bar) {
    double sum = 0;
    for (int at = 0; at < 2000; at += 20) sum += std::log(bars[at].close / bars[bar].close);
    return sum;
  };
  CHECK_THAT(evidence(0, towards_the_mean), Catch::Contains("across the instruments"));
  CHECK(evidence(0.01, [](const Bars& bars, int bar) {
          return std::log(bars[bar].close / bars[std::max(bar - 15, 0)].close);
        }) == "none");
}

}  // namespace
}  // namespace ml::test
