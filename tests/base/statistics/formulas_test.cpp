#include <algorithm>
#include <cmath>
#include <vector>

#include <ml/base/random.hpp>
#include <ml/base/statistics/bootstrap.hpp>
#include <ml/base/statistics/intercept.hpp>
#include <ml/base/statistics/overfitting.hpp>
#include <ml/base/statistics/returns.hpp>
#include <ml/base/statistics/sharpe.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

using Returns = std::vector<double>;

// With a deviation of 1% from each draw, and `memory` of the return before.
Returns noise(int count, int seed, double mean = 0, double memory = 0) {
  Returns returns(count);
  double last = 0;
  for (int i = 0; i < count; ++i) {
    last = (memory * last) + (0.01 * Random(seed, Stream::kUser).normal(i, 0));
    returns[i] = mean + last;
  }
  return returns;
}

std::optional<double> pbo_of(const std::vector<Returns>& trials, int blocks) {
  std::vector<std::vector<BlockSums>> sums;
  sums.reserve(trials.size());
  for (const Returns& trial : trials) sums.push_back(block_sums(trial, blocks));
  return overfitting_probability(sums);
}

TEST_CASE("the probabilistic and deflated Sharpe ratios give the published values") {
  CHECK(probabilistic_sharpe({1.585 / std::sqrt(12), 24, -2.448, 10.164}).value_or(0) ==
        Approx(0.9132343069).epsilon(1e-9));
  const SharpeSample sample{2.5 / std::sqrt(250), 1250, -3, 10};
  CHECK(expected_best_sharpe(100, 0.5 / 250) == Approx(0.1131720019).epsilon(1e-9));
  CHECK(deflated_sharpe(sample, 100, 0.5 / 250).value_or(0) == Approx(0.9003968344).epsilon(1e-9));
  CHECK(deflated_sharpe(sample, 1, 0.5 / 250) == probabilistic_sharpe(sample));
}

TEST_CASE("a sample's moments are scipy's, and undefined without variation") {
  const SharpeSample sample = sharpe_sample(Returns{0.01, 0.1, -0.04, 0.02, 0.03, 0.02, 0.01, -0.1})
                                  .value_or(SharpeSample());
  CHECK(sample.skew == Approx(-0.3650572690177865).epsilon(1e-12));
  CHECK(sample.kurtosis == Approx(3.119534731656992).epsilon(1e-12));
  CHECK_FALSE(sharpe_sample(Returns(100, 0.01)));
  CHECK_FALSE(probabilistic_sharpe({.sharpe = 1, .count = 100, .skew = 5}));
}

TEST_CASE("one winning bar among 4,989 flat ones has a PSR of 0.977") {
  Returns returns(4990);
  returns[100] = 0.01;
  CHECK(probabilistic_sharpe(sharpe_sample(returns).value_or(SharpeSample())).value_or(0) ==
        Approx(0.977).margin(5e-4));
}

TEST_CASE("the least detectable Sharpe ratio is where the DSR reaches 0.95") {
  CHECK(least_detectable_sharpe(1) == Approx(1.645).margin(5e-4));
  CHECK(least_detectable_sharpe(4.5 / 365) == Approx(15).margin(0.5));
  const SharpeSample sample{least_detectable_sharpe(2, 30) / std::sqrt(50'000), 100'001};
  CHECK(deflated_sharpe(sample, 30, 1e-5).value_or(0) == Approx(0.95).margin(1e-4));
}

TEST_CASE("the probability of overfitting gives the worked example") {
  const std::vector<Returns> trials = {{3, 1, 0, -1, 2, 4, -2, 1},
                                       {1, 2, 1, 3, -1, 0, 2, 1},
                                       {-2, 1, 4, 2, 0, -3, 3, 2},
                                       {0, -1, 2, -3, 1, 2, -1, 4}};
  CHECK(pbo_of(trials, 4) == 5.0 / 6);
  CHECK_FALSE(pbo_of(trials, 3));
  CHECK_FALSE(pbo_of(trials, 10));  // some blocks are empty
  CHECK_FALSE(pbo_of({trials.front()}, 4));
  CHECK(pbo_of({Returns(8), Returns(8)}, 4) == 1);  // no winner is better than the median
}

TEST_CASE("the probability of overfitting is a half on noise, and 0 beside real skill") {
  constexpr int kStudies = 300;
  Returns found;
  std::vector<Returns> trials(20);
  for (int study = 0; study < kStudies; ++study) {
    for (int i = 0; i < 20; ++i) trials[i] = noise(203, (20 * study) + i);
    found.push_back(pbo_of(trials, 8).value_or(-1));
  }
  const ReturnStatistics statistics = summarize_returns(found, 1);
  CHECK(statistics.mean == Approx(0.5).margin(0.04));
  CHECK(statistics.deviation == Approx(0.21).margin(0.04));
  trials[7] = noise(203, -1, 0.01);
  CHECK(pbo_of(trials, 16) == 0);
}

TEST_CASE("the intercept and its HAC error are those of statsmodels") {
  Returns market(400);
  Returns returns(400);
  for (int i = 0; i < 400; ++i) {
    market[i] = (0.01 * std::sin(0.7 * i * i)) + 0.002;
    returns[i] = 0.001 + (0.4 * market[i]) + (0.003 * std::sin(0.2 * i)) +
                 (0.008 * std::cos(0.9 * i) * (1 + (50 * std::abs(market[i]))));
  }
  // OLS(...).fit(cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True}) in 0.15.0
  const auto [lags, error, p_value] = GENERATE(table<std::optional<int>, double, double>(
      {{0, 4.0030620451451384e-4, 1.0026136777173576e-3},
       {std::nullopt, 3.200387108384141e-4, 5.570182413734701e-5},  // 5
       {30, 1.9980460638876886e-4, 3.014110638326003e-10}}));
  const Intercept fit = fit_intercept(returns, market, lags).value_or(Intercept());
  CHECK(fit.alpha == Approx(0.0012367288030089138).epsilon(1e-9));
  CHECK(fit.beta == Approx(0.30945824992522797).epsilon(1e-9));
  CHECK(fit.standard_error == Approx(error).epsilon(1e-9));
  CHECK(fit.p_value == Approx(p_value).epsilon(1e-7));
}

TEST_CASE("the intercept's error allows for long spells of luck") {
  constexpr int kCount = 2500;
  constexpr int kRepeats = 60;
  constexpr double kMemory = 0.95;
  // What Bartlett's weights make of an autoregression's covariances, less the share of the mean.
  const auto expected = [](int lags) {
    double factor = 1;
    for (int lag = 1; lag <= lags; ++lag)
      factor += 2 * (1 - (lag / (lags + 1.0))) * std::pow(kMemory, lag);
    return 1e-4 / (1 - (kMemory * kMemory)) * factor / kCount * (1 - (1.0 * lags / kCount));
  };
  double usual = 0;
  double short_sighted = 0;
  for (int seed = 0; seed < kRepeats; ++seed) {
    const Returns returns = noise(kCount, 2 + seed, 0, kMemory);
    const auto variance = [&](std::optional<int> lags) {
      return std::pow(
          fit_intercept(returns, noise(kCount, 1), lags).value_or(Intercept()).standard_error, 2);
    };
    CHECK(variance({}) == std::max(variance(8), variance(200)));
    usual += variance({}) / kRepeats;
    short_sighted += variance(8) / kRepeats;
  }
  CHECK(usual / expected(200) == Approx(1).margin(0.1));
  CHECK(short_sighted / expected(8) == Approx(1).margin(0.1));
  CHECK(usual > 3.5 * short_sighted);
}

TEST_CASE("the intercept is undefined for a constant share of the market") {
  const Returns market = noise(1000, 1, 0.001);
  Returns half = market;
  for (double& value : half) value *= 0.3;
  CHECK_FALSE(fit_intercept(half, market));
  CHECK_FALSE(fit_intercept(market, Returns(1000, 0.001)));
  CHECK_FALSE(fit_intercept(Returns(1000), market));
  CHECK_FALSE(fit_intercept(market, noise(999, 2)));
}

TEST_CASE(
    "bootstrap intervals cover the truth nine times in ten, also where returns are correlated") {
  constexpr int kSamples = 300;
  constexpr double kMean = 0.001;
  const double memory = GENERATE(0.0, 0.3);
  const double variance = 1e-4 / (1 - (memory * memory));
  const auto covers = [](std::optional<Interval> interval, double truth) {
    return interval && interval->low <= truth && truth <= interval->high ? 1.0 / kSamples : 0;
  };
  double returns = 0;
  double sharpes = 0;
  for (int seed = 0; seed < kSamples; ++seed) {
    const ReturnIntervals found = bootstrap_intervals(noise(2000, seed, kMean, memory), 252);
    returns += covers(found.net_log_return, 2000 * (kMean - (variance / 2)));
    sharpes += covers(found.sharpe, kMean * std::sqrt(252 / variance));
  }
  // Drawing single returns would cover 77% of the correlated ones.
  CHECK(returns == Approx(kIntervalLevel).margin(0.05));
  CHECK(sharpes == Approx(kIntervalLevel).margin(0.05));
}

TEST_CASE("bootstrap intervals are finite or absent, whatever the returns") {
  CHECK(bootstrap_intervals(Returns(300), 252).net_log_return == Interval{0, 0});
  CHECK_FALSE(bootstrap_intervals(Returns(300), 252).sharpe);
  CHECK_FALSE(bootstrap_intervals(Returns{0.1}, 252).net_log_return);
  CHECK_FALSE(bootstrap_intervals(Returns{0.1, -1, 0}, 252).net_log_return);
  Returns once(300);
  once[5] = 0.01;
  const Interval sharpe = bootstrap_intervals(once, 252).sharpe.value_or(Interval{-1, -1});
  CHECK(sharpe.low == 0);
  CHECK((sharpe.high > 0 && sharpe.high < 2));
}

TEST_CASE(
    "a difference of Sharpe ratios has Jobson and Korkie's error, and is seldom found in noise") {
  constexpr int kCount = 2000;
  constexpr int kTrials = 400;
  int found = 0;
  double errors = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    const Returns one = noise(kCount, 2 * seed, 0.001);
    Returns other = noise(kCount, (2 * seed) + 1);
    for (int i = 0; i < kCount; ++i)
      other[i] = 3 * ((0.8 * (one[i] - 0.001)) + (0.6 * other[i]) + 0.001);
    const SharpeDifference test = sharpe_difference(one, other);
    found += test.p_value <= 0.05 ? 1 : 0;
    errors += test.standard_error / kTrials;
  }
  // With Memmel's correction, for ratios of 0.1 and a correlation of 0.8.
  CHECK(errors == Approx(std::sqrt((2 - (2 * 0.8) + (0.01 * (1 - 0.64))) / kCount)).epsilon(0.06));
  CHECK(found < 0.07 * kTrials);
  CHECK(sharpe_difference(noise(kCount, 1, 0.002), Returns(kCount)).p_value < 1e-6);
}

}  // namespace
}  // namespace ml
