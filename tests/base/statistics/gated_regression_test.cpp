#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <ml/base/random.hpp>
#include <ml/base/statistics/gated_regression.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

// Twelve independent inputs around 1, the last of them constant, and a target with noise of
// variance 1.
struct Planted {
  static constexpr int kWidth = 12;

  Planted(int rows, std::uint64_t seed, const std::function<double(const float*)>& signal) {
    const Random random(seed, Stream::kUser);
    for (int row = 0; row < rows; ++row) {
      for (int at = 0; at < kWidth; ++at)
        inputs.push_back(at + 1 < kWidth ? 1 + random.normal(row, at) : 1);
      truth.push_back(signal(&inputs[1UL * row * kWidth]));
      target.push_back(static_cast<float>(3 + truth.back() + random.normal(row, kWidth)));
    }
  }

  GatedRegression fit(int gates) const {
    return fit_gated_regression(inputs, kWidth, target, {.gates = gates});
  }

  // The share of the signal's variance that the fit misses.
  double missed_by(const GatedRegression& fit) const {
    double error = 0;
    double total = 0;
    for (std::size_t row = 0; row < truth.size(); ++row) {
      error += std::pow(fit.fitted[row] - truth[row], 2);
      total += std::pow(truth[row], 2);
    }
    return error / total;
  }

  std::vector<float> inputs;
  std::vector<double> truth;
  std::vector<float> target;
};

TEST_CASE("a gate finds an effect that changes its sign, which no plain regression sees") {
  const Planted data(20'000, GENERATE(1, 2, 3), [](const float* x) {
    return 0.2 * (x[2] - 1) * (x[5] + (x[7] / 2) > 1.5 ? 1 : -1);
  });
  CHECK(data.missed_by(data.fit(0)) > 0.98);
  const GatedRegression fit = data.fit(3);
  REQUIRE(fit.units.size() == 1);
  CHECK(data.missed_by(fit) < 0.15);
  CHECK(fit.units[0].gate[7] / fit.units[0].gate[5] == Approx(0.5).margin(0.12));

  // The terms, as they are documented, give the fitted values.
  double sum = 0;
  for (std::size_t row = 0; row < data.truth.size(); ++row) {
    const auto value_of = [&](const GatedRegression::Term& term) {
      return std::inner_product(term.begin(), term.end() - 1, &data.inputs[row * Planted::kWidth],
                                term.back());
    };
    const double forecast =
        value_of(fit.sum) + (value_of(fit.units[0].value) * std::tanh(value_of(fit.units[0].gate)));
    if (row % 500 == 0) REQUIRE(fit.fitted[row] == Approx(forecast).margin(1e-4));
    sum += forecast;
  }
  CHECK(sum / 20'000 == Approx(0).margin(1e-4));
}

TEST_CASE("a gate finds an effect that holds on one side, beside a plain one") {
  const Planted data(20'000, 4, [](const float* x) {
    return (0.1 * (x[0] - 1)) + (x[3] > 1.7 ? 0.3 * (x[1] - 1) : 0);
  });
  CHECK(data.missed_by(data.fit(0)) > 0.4);
  CHECK(data.missed_by(data.fit(3)) < 0.12);
}

TEST_CASE("a plain effect gets no gate, and noise seldom gets anything") {
  CHECK(Planted(20'000, 5, [](const float* x) { return 0.1 * (x[4] - 1); }).fit(3).units.empty());
  int found = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const std::vector<float> fitted =
        Planted(1000, seed, [](const float*) { return 0; }).fit(3).fitted;
    found += std::ranges::count(fitted, 0.0F) == 1000 ? 0 : 1;
  }
  CHECK(found <= 3);
}

TEST_CASE("a regression of too few rows, or of constants, is 0") {
  const int rows = GENERATE(0, 1, 2, 100);
  const std::vector<float> inputs(3UL * rows, 2);
  std::vector<float> target(rows);
  std::iota(target.begin(), target.end(), 0.0F);
  CHECK(fit_gated_regression(inputs, 3, target, {.gates = 2}).sum == std::vector<double>(4));
}

}  // namespace
}  // namespace ml
