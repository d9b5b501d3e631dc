#include <ml/base/statistics/sparse_regression.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ml {
namespace {

constexpr int kSweeps = 25;
constexpr double kMinVariance = 1e-12;
// The prior's variance is tried at 2^2 to 2^kMaxPriorPower times that of an estimate's error.
constexpr int kMaxPriorPower = 20;

// The best single effect, for inputs whose t-statistics are `z`. Its weights are in those units.
SparseRegression single_effect(const std::vector<double>& z) {
  SparseRegression best{.weights = std::vector<double>(z.size())};
  double top = 0;
  for (const double value : z) top = std::max(top, value * value);
  std::vector<double> odds(z.size());
  for (int power = 2; power <= kMaxPriorPower; ++power) {
    const double prior = std::ldexp(1.0, power);
    const double kept = prior / (1 + prior);
    std::ranges::transform(z, odds.begin(), [&](double value) {
      return std::exp(kept * ((value * value) - top) / 2);
    });
    const double sum = std::reduce(odds.begin(), odds.end());
    const double log_factor =
        ((kept * top) - std::log1p(prior)) / 2 + std::log(sum / static_cast<double>(z.size()));
    if (log_factor <= best.log_bayes_factor) continue;
    best.log_bayes_factor = log_factor;
    for (std::size_t at = 0; at < z.size(); ++at) best.weights[at] = odds[at] / sum * kept * z[at];
  }
  return best;
}

SparseRegression sum_of_effects(const RegressionMoments& moments, int effects) {
  const std::size_t inputs = moments.with_target.size();
  const auto covariance = [&](std::size_t a, std::size_t b) {
    return moments.covariances[(a * inputs) + b];
  };
  SparseRegression fit{.weights = std::vector<double>(inputs)};
  std::vector<std::size_t> varying;
  for (std::size_t input = 0; input < inputs; ++input) {
    if (covariance(input, input) > kMinVariance) varying.push_back(input);
  }
  if (varying.empty() || moments.target_variance <= 0) return fit;

  const auto error_of = [&](std::size_t input) {
    return std::sqrt(moments.target_variance /
                     (static_cast<double>(moments.rows) * covariance(input, input)));
  };
  std::vector parts(effects, std::vector<double>(inputs));
  std::vector<double> z(varying.size());
  for (int turn = 0; turn < kSweeps * effects; ++turn) {
    // Each effect is fitted to what the others leave.
    std::vector<double>& part = parts[turn % effects];
    for (const std::size_t input : varying) fit.weights[input] -= part[input];
    std::ranges::transform(varying, z.begin(), [&](std::size_t input) {
      double left = moments.with_target[input];
      for (const std::size_t other : varying) left -= covariance(input, other) * fit.weights[other];
      return left / covariance(input, input) / error_of(input);
    });
    const SparseRegression effect = single_effect(z);
    if (turn == 0) fit.log_bayes_factor = effect.log_bayes_factor;
    for (std::size_t at = 0; at < varying.size(); ++at) {
      fit.weights[varying[at]] += part[varying[at]] = effect.weights[at] * error_of(varying[at]);
    }
  }
  return fit;
}

// One input's weight, as a function of the others'.
struct SolvedInput {
  int input = 0;
  double alone = 0;
  std::vector<double> slopes;
};

// Leaves in the moments what `input` does not explain.
SolvedInput eliminate(int input, RegressionMoments& moments) {
  const std::size_t inputs = moments.with_target.size();
  const auto first = moments.covariances.begin() + (input * std::ssize(moments.with_target));
  const std::vector<double> own(first, first + std::ssize(moments.with_target));
  SolvedInput solved{input, 0, std::vector<double>(inputs)};
  if (own[input] <= kMinVariance) return solved;
  solved.alone = moments.with_target[input] / own[input];
  for (std::size_t a = 0; a < inputs; ++a) {
    solved.slopes[a] = own[a] / own[input];
    moments.with_target[a] -= own[a] * solved.alone;
    for (std::size_t b = 0; b < inputs; ++b)
      moments.covariances[(a * inputs) + b] -= solved.slopes[a] * own[b];
  }
  return solved;
}

}  // namespace

SparseRegression fit_sparse_regression(RegressionMoments moments, int effects,
                                       std::span<const int> unpenalized) {
  std::vector<SolvedInput> solved;
  for (const int input : unpenalized) solved.insert(solved.begin(), eliminate(input, moments));
  SparseRegression fit = sum_of_effects(moments, effects);
  for (const auto& [input, alone, slopes] : solved) {
    fit.weights[input] =
        alone - std::transform_reduce(slopes.begin(), slopes.end(), fit.weights.begin(), 0.0);
  }
  return fit;
}

double log_bayes_factor_of(const std::vector<double>& z) {
  return single_effect(z).log_bayes_factor;
}

}  // namespace ml
