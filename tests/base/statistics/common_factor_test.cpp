#include <cmath>
#include <numeric>
#include <vector>

#include <ml/base/random.hpp>
#include <ml/base/statistics/common_factor.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

// Of eight instruments, with a deviation of 1 and exactly this mean.
struct CorrelatedReturns {
  CorrelatedReturns(double correlation, double mean) {
    const Random random(4, Stream::kUser);
    for (int time = 0; time < 10'000; ++time) {
      for (int own = 1; own <= 8; ++own) {
        values.push_back(
            static_cast<float>(mean + (std::sqrt(correlation) * random.normal(time, 0)) +
                               (std::sqrt(1 - correlation) * random.normal(time, own))));
        times.push_back(time + 7);
      }
    }
    const auto excess =
        static_cast<float>((std::reduce(values.begin(), values.end(), 0.0) / 80'000) - mean);
    for (float& value : values) value -= excess;
  }

  std::vector<float> values;
  std::vector<int> times;
};

TEST_CASE("what is left of correlated returns without their common part is uncorrelated") {
  const double correlation = GENERATE(0.0, 0.3, 0.8);
  const CorrelatedReturns returns(correlation, 0.5);
  const CommonFactor factor(returns.values, returns.times);
  CHECK(factor.correlation() == Approx(correlation).margin(0.02));
  double products = 0;
  double squares = 0;
  for (std::size_t at = 0; at < returns.values.size(); at += 2) {
    const double part = factor.part(returns.times[at]);
    products += (returns.values[at] - part) * (returns.values[at + 1] - part);
    squares += std::pow(returns.values[at] - part, 2);
  }
  CHECK(products / squares == Approx(0).margin(0.02));
}

TEST_CASE("a drift is expected only where the returns favour a premium") {
  const auto expected = [](double mean) {
    const CorrelatedReturns returns(0.3, mean);
    return CommonFactor(returns.values, returns.times).expected_drift(252);
  };
  CHECK(expected(0) == 0);
  CHECK(expected(0.005) == 0);
  // Over 40 years this is a Sharpe ratio of 0.765, which the prior of 0.5 draws to 0.689.
  CHECK(expected(0.03) == Approx(0.03 * 0.689 / 0.765).epsilon(0.01));
}

}  // namespace
}  // namespace ml
