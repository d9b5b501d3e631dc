#include <array>
#include <cmath>
#include <numbers>

#include <ml/base/random.hpp>
#include <ml/base/statistics/sparse_regression.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

constexpr std::int64_t kRegressionRows = 10'000;

// Uncorrelated inputs of variance 1 with these t-statistics.
RegressionMoments orthogonal(const std::vector<double>& z) {
  RegressionMoments moments{kRegressionRows, std::vector<double>(z.size() * z.size()), {}, 1};
  for (std::size_t at = 0; at < z.size(); ++at) {
    moments.covariances[at * (z.size() + 1)] = 1;
    moments.with_target.push_back(z[at] / 100);
  }
  return moments;
}

TEST_CASE("one input gets the normal prior's shrinkage and Wakefield's Bayes factor") {
  // The best prior variance is z^2 - 1, which is 16 here.
  const double z = std::sqrt(17.0);
  const SparseRegression fit = fit_sparse_regression(orthogonal({z}), 1);
  CHECK(fit.weights[0] == Approx(z / 100 * 16 / 17));
  CHECK(std::exp(fit.log_bayes_factor) == Approx(std::exp(8) / std::sqrt(17)));
}

TEST_CASE("separate effects are each found, twins share one, and a constant gets none") {
  const SparseRegression two = fit_sparse_regression(orthogonal({0.5, 12, -1, -8, 0}), 5);
  CHECK_THAT(two.weights,
             Catch::Matchers::Approx(std::vector<double>{0, 0.12, 0, -0.08, 0}).margin(0.002));
  const RegressionMoments twins{kRegressionRows, {1, 1, 0, 1, 1, 0, 0, 0, 0}, {0.1, 0.1, 0}, 1};
  CHECK_THAT(fit_sparse_regression(twins, 5).weights,
             Catch::Matchers::Approx(std::vector{0.05, 0.05, 0.0}).margin(0.001));
}

TEST_CASE("inputs without a penalty get their least-squares weights") {
  // The solution of these normal equations is 0.002, -0.001 and 0, which a penalty would hide.
  const RegressionMoments moments{
      kRegressionRows, {1, 0.5, 0.2, 0.5, 2, 0.1, 0.2, 0.1, 1}, {0.0015, -0.001, 0.0003}, 1};
  CHECK_THAT(fit_sparse_regression(moments, 3, std::array{1, 0}).weights,
             Catch::Matchers::Approx(std::vector{0.002, -0.001, 0.0}).margin(1e-12));
  CHECK(fit_sparse_regression(moments, 3).weights == std::vector<double>(3));
}

TEST_CASE("noise in 42 inputs seldom has a Bayes factor above 10") {
  const Random random(1, Stream::kUser);
  int above = 0;
  for (int draw = 0; draw < 1000; ++draw) {
    std::vector<double> z(42);
    for (int at = 0; at < 42; ++at) z[at] = random.normal(draw, at);
    above += fit_sparse_regression(orthogonal(z), 1).log_bayes_factor > std::numbers::ln10 ? 1 : 0;
  }
  CHECK(above < 15);
}

}  // namespace
}  // namespace ml
