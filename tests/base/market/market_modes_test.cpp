#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <string>

#include <ml/base/market/market_modes.hpp>

#include "support/catch.hpp"
#include "support/results.hpp"
#include "support/samples.hpp"

namespace ml::test {
namespace {

Values autoregressive(int size, std::uint64_t seed, double persistence) {
  Values series = normal_sample(size, seed);
  for (int i = 1; i < size; ++i) series[i] += persistence * series[i - 1];
  return series;
}

// GARCH(1, 1), with a deviation of 0.2%.
Values garch(int size, std::uint64_t seed) {
  Values returns = normal_sample(size, seed);
  double variance = 1;
  for (double& value : returns) {
    value *= std::sqrt(variance);
    variance = 0.005 + (0.06 * value * value) + (0.935 * variance);
    value *= 0.002;
  }
  return returns;
}

// Normal returns that switch between two laws every 200 bars, on average.
Values two_regimes(int size, std::uint64_t seed, double drift, double calm, double wild) {
  const Random random(seed, Stream::kUser);
  Values returns = normal_sample(size, seed);
  bool is_wild = false;
  for (int i = 0; i < size; ++i) {
    if (random.uniform(i, 9) < 0.005) is_wild = !is_wild;
    returns[i] = is_wild ? (wild * returns[i]) - drift : (calm * returns[i]) + drift;
  }
  return returns;
}

using Quote = std::function<double(double price, int bar)>;

Bars bars_of(const Values& returns, const Quote& quote = [](double price, int) { return price; }) {
  Bars bars(returns.size());
  double price = 100;
  for (int i = 0; i < std::ssize(returns); ++i) {
    price *= std::exp(returns[i]);
    const double close = quote(price, i);
    const double open = i > 0 ? bars[i - 1].close : close;
    bars[i] = {i * kNanosPerDay, open, std::max(open, close), std::min(open, close), close, 1};
  }
  return bars;
}

Quote rounded_to(double tick) {
  return [=](double price, int) { return tick * std::round(price / tick); };
}

int findings(const MarketModes& found) {
  int count = 0;
  for (const auto& series : {found.returns, found.volatility, found.adx, found.cusum}) {
    count += series.value().has_several() ? 1 : 0;
  }
  return count;
}

TEST_CASE("a series that wanders has one mode, though the plain test finds more", "[modes]") {
  const double persistence = GENERATE(0.99, 1.0, -0.99);
  int plain = 0;
  int corrected = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const Values series = autoregressive(1000, seed, persistence);
    plain += must(silverman_test(series, {.resamples = 40})).p_value < 0.05 ? 1 : 0;
    corrected += must(find_modes(series)).has_several() ? 1 : 0;
  }
  CAPTURE(persistence);
  CHECK(plain >= 20);
  CHECK(corrected <= 7);
}

TEST_CASE("an AR(1) series is worth four times n (1 - a) / (1 + a) independent values", "[modes]") {
  CHECK(must(find_modes(autoregressive(40'000, 1, 0.9))).effective_size ==
        Approx(4 * 40'000 * 0.1 / 1.9).epsilon(0.2));
  CHECK(must(find_modes(normal_sample(2000, 1))).effective_size > 1500);
}

TEST_CASE("the density of a series is that of its law, with its modes", "[modes]") {
  const SeriesModes found = must(find_modes(normal_sample(4000, 5, 3)));
  REQUIRE(found.modes.size() == 2);
  CHECK(found.modes[0].at == Approx(-3).margin(0.2));
  CHECK(found.modes[1].at == Approx(3).margin(0.2));
  const double variance = 1 + (found.bandwidth * found.bandwidth);
  for (const auto [at, density] : found.curve) {
    const double law = std::exp(-std::pow(std::abs(at) - 3, 2) / 2 / variance) /
                       std::sqrt(2 * std::numbers::pi * variance) / 2;
    CHECK(density == Approx(law).margin(0.015));
  }
}

TEST_CASE("clustered volatility is no regime", "[modes]") {
  int count = 0;
  for (int seed = 0; seed < 12; ++seed) {
    const MarketModes found = must(find_market_modes(bars_of(garch(3000, seed))));
    CHECK_FALSE(found.blurred);
    count += findings(found);
  }
  CHECK(count <= 1);
}

TEST_CASE("a tick grid is no regime, though the plain test takes it for one", "[modes]") {
  const Random random(1, Stream::kUser);
  const Quote grid = rounded_to(0.25);
  const auto [name, quote] = GENERATE_REF(table<std::string, Quote>({
      {"as wide as a move", grid},
      {"wider than a move", rounded_to(1)},
      {"with a bounce",
       [&](double price, int bar) { return grid(price, bar) + (0.25 * random.below(2, bar, 0)); }},
      {"with prints between ticks",
       [&](double price, int bar) { return bar % 50 == 0 ? price : grid(price, bar); }},
      {"adjusted for dividends",
       [&](double price, int bar) {
         const int quarter = bar / 63;
         return grid(price, bar) * std::pow(1.005, quarter);
       }},
      {"always one tick up or down",
       [&, level = 100.0](double, int bar) mutable {
         return level += random.below(2, bar, 1) == 0 ? 0.01 : -0.01;
       }},
  }));
  Values moves = normal_sample(4000, 2);
  for (double& move : moves) move *= 0.002;
  const Bars bars = bars_of(moves, quote);
  Values returns(bars.size());
  std::ranges::transform(bars, returns.begin(),
                         [](const Bar& bar) { return std::log(bar.close / bar.open); });

  CAPTURE(name);
  CHECK(must(silverman_test(returns, {.resamples = 40})).p_value < 0.05);
  const MarketModes found = must(find_market_modes(bars));
  CHECK(found.blurred);
  CHECK(findings(found) == 0);
}

TEST_CASE("regimes of drift and of volatility are found, also on a tick grid", "[modes]") {
  const Quote quote = rounded_to(GENERATE(1e-9, 0.002));
  const std::uint64_t seed = GENERATE(1, 2, 3);
  const SeriesModes drift =
      must(find_market_modes(bars_of(two_regimes(8000, seed, 0.001, 0.0004, 0.0004), quote)))
          .returns.value();
  CHECK(drift.has_several());
  REQUIRE(drift.modes.size() == 2);
  CHECK(drift.modes[1].at == Approx(0.001).epsilon(0.15));

  const MarketModes calm_and_wild =
      must(find_market_modes(bars_of(two_regimes(10'000, seed, 0, 0.001, 0.003), quote)));
  CHECK_FALSE(calm_and_wild.returns.value().has_several());
  const SeriesModes volatility = calm_and_wild.volatility.value();
  CHECK(volatility.has_several());
  REQUIRE(volatility.modes.size() == 2);
  CHECK(std::exp(volatility.modes[0].at) == Approx(0.001).epsilon(0.15));
  CHECK(std::exp(volatility.modes[1].at) == Approx(0.003).epsilon(0.15));
}

TEST_CASE("a change of the tick is no regime", "[modes]") {
  Values moves = normal_sample(6000, GENERATE(1, 2, 3));
  for (double& move : moves) move *= 0.001;
  const Quote decimalised = [](double price, int bar) {
    return rounded_to(bar < 3000 ? 0.125 : 0.01)(price, bar);
  };
  CHECK_FALSE(
      must(find_market_modes(bars_of(moves, decimalised))).volatility.value().has_several());
}

TEST_CASE("the valley between modes is no tick", "[modes]") {
  Values moves = normal_sample(3000, 1);
  for (int at = 0; at < std::ssize(moves); ++at) {
    moves[at] = (0.0005 * moves[at]) +
                (0.01 * static_cast<double>(Random(1, Stream::kUser).below(3, at, 7) - 1));
  }
  CHECK(must(find_market_modes(bars_of(moves, rounded_to(0.01)))).returns.value().modes.size() ==
        3);
}

TEST_CASE("few bars and flat prices have no modes to test", "[modes]") {
  for (const int size : {0, 1, 2, 30}) {
    CHECK_FALSE(must(find_market_modes(bars_of(garch(size, 0)))).returns);
  }
  const MarketModes flat = must(find_market_modes(bars_of(Values(600))));
  CHECK(flat.returns.value().test.p_value == 1);
  CHECK(flat.returns.value().curve.empty());
  CHECK(kind_of(find_modes(Values(29)).status()) == ErrorKind::kData);
}

}  // namespace
}  // namespace ml::test
