#include <cmath>
#include <vector>

#include <ml/base/random.hpp>
#include <ml/base/statistics/returns.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

ReturnStatistics daily(const std::vector<double>& returns) {
  return summarize_returns(returns, 252);
}

TEST_CASE("return statistics give empyrical's values") {
  const ReturnStatistics found = daily({0.01, 0.1, -0.04, 0.02, 0.03, 0.02, 0.01, -0.1});
  CHECK(found.sharpe.value_or(0) == Approx(1.7238613962).epsilon(1e-10));
  CHECK(found.sortino.value_or(0) == Approx(2.6055312517).epsilon(1e-10));
  CHECK(found.max_drawdown == Approx(-0.1).epsilon(1e-12));
  CHECK(found.calmar.value_or(0) == Approx(23.3029279730).epsilon(1e-10));
  CHECK(daily({-0.1, (75.0 / 90) - 1}).max_drawdown == Approx(-0.25));
}

TEST_CASE("a ratio that is undefined is empty") {
  for (const auto& returns : {std::vector<double>{}, {-0.1}, {0, 0, 0}, std::vector(37, 0.1)}) {
    const ReturnStatistics found = daily(returns);
    CHECK_FALSE((found.sharpe || found.sortino || found.calmar));
  }
  CHECK_FALSE(summarize_returns(std::vector{0.5, -0.1}, 525'960).calmar);  // it overflows
}

TEST_CASE("vector sums agree with plain ones at every length") {
  std::vector<double> returns = {0.01};
  while (returns.size() < 70) {
    returns.push_back(0.01 * Random(1, Stream::kUser).normal(returns.size(), 0));
    const auto count = static_cast<double>(returns.size());
    double mean = 0;
    double squares = 0;
    double losses = 0;
    for (const double value : returns) mean += value / count;
    for (const double value : returns) {
      squares += (value - mean) * (value - mean);
      losses += value < 0 ? value * value : 0;
    }
    const ReturnStatistics found = daily(returns);
    CHECK(found.mean == Approx(mean).epsilon(0).margin(1e-15));
    CHECK(found.deviation == Approx(std::sqrt(squares / (count - 1))).epsilon(1e-12));
    CHECK(found.downside_deviation == Approx(std::sqrt(losses / count)).epsilon(1e-12));
  }
}

}  // namespace
}  // namespace ml
