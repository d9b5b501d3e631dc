#include <ml/base/statistics/gated_regression.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "base/statistics/gate_search.hpp"

namespace ml {
namespace {

using Coefficients = std::vector<double>;  // of a Design's columns
using Values = std::vector<float>;         // of its rows

constexpr int kBackfittingSweeps = 4;
// How far the argument of a gate's tanh moves with one deviation of its inputs.
constexpr double kFirstSteepness = 3;
constexpr double kMaxSteepness = 8;
// A weight below this share of its term's largest is dropped.
constexpr double kNegligibleWeight = 0.03;
// Beside an effect that is found, a further one needs this Bayes factor.
constexpr double kMinFurtherFactor = 30;

double dot(const Values& a, const Values& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                               [](double x, double y) { return x * y; });
}

Values combined(Values a, const Values& b, const auto& operation) {
  std::ranges::transform(a, b, a.begin(), operation);
  return a;
}

Values centered(Values values) {
  const double mean =
      std::reduce(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (float& value : values) value -= static_cast<float>(mean);
  return values;
}

Values tanh_of(Values values) {
  for (float& value : values) value = 1 - (2 / (std::exp(2 * value) + 1));
  return values;
}

// The last weight is the bias, and stays.
Coefficients pruned(Coefficients weights) {
  const std::span slopes = std::span(weights).first(weights.size() - 1);
  double largest = 0;
  for (const double slope : slopes) largest = std::max(largest, std::abs(slope));
  for (double& slope : slopes) slope = std::abs(slope) < kNegligibleWeight * largest ? 0 : slope;
  return weights;
}

// Of `target` on value * (slope * tanh(gate) + offset).
struct UnitScales {
  double slope = 0;
  double offset = 0;
  double explained = 0;
};

UnitScales least_squares(const Values& value, const Values& gate, const Values& target) {
  const Values gated = combined(tanh_of(gate), value, std::multiplies());
  const double a = dot(gated, gated);
  const double b = dot(gated, value);
  const double c = dot(value, value);
  const double determinant = (a * c) - (b * b);
  if (determinant <= 1e-6 * a * c) return {};
  const double with_gated = dot(gated, target);
  const double with_value = dot(value, target);
  const double slope = ((c * with_gated) - (b * with_value)) / determinant;
  const double offset = ((a * with_value) - (b * with_gated)) / determinant;
  return {slope, offset, (slope * with_gated) + (offset * with_value)};
}

// value * (tanh(gate) + offset). With its own offset, an effect that holds on one side alone is
// paid for once, and not again in the plain sum.
struct Unit {
  Coefficients value;
  Coefficients gate;
  double offset = 0;
  int first_gate = 0;  // the column whose threshold it started from
  Values output;
};

class Backfitting {
 public:
  Backfitting(const Design& design, Values target, int effects)
      : design_(design),
        effects_(effects),
        residual_(centered(std::move(target))),
        moments_(design.moments(residual_)),
        sum_(design.columns()),
        sum_output_(residual_.size()) {}

  const Coefficients& sum() const { return sum_; }
  const std::vector<Unit>& units() const { return units_; }
  const Values& residual() const { return residual_; }
  double noise_variance() const { return moments_.target_variance; }

  // Returns whether there is evidence for it. If not, the sum is 0.
  bool fit_sum(double min_bayes_factor) {
    const Values target = combined(residual_, sum_output_, std::plus());
    moments_.with_target = design_.products_with(centered(target));
    const SparseRegression fit = fit_sparse_regression(moments_, effects_);
    const bool is_found = fit.log_bayes_factor > std::log(min_bayes_factor);
    sum_ = is_found ? pruned(fit.weights) : Coefficients(sum_.size());
    sum_output_ = design_.times(sum_);
    residual_ = combined(target, sum_output_, std::minus());
    return is_found;
  }

  void add_unit(const GateCandidate& candidate) {
    Unit unit{Coefficients(sum_.size()), Coefficients(sum_.size()), 0, candidate.gate};
    unit.value[candidate.value] = 1;
    unit.gate[candidate.gate] = kFirstSteepness;
    unit.gate.back() = -kFirstSteepness * candidate.threshold;
    const Values target = combined(residual_, sum_output_, std::plus());
    rescale(unit, least_squares(design_.times(unit.value), design_.times(unit.gate), target));
    residual_ = combined(residual_, unit.output, std::minus());
    units_.push_back(std::move(unit));
    for (int sweep = 0; sweep < kBackfittingSweeps; ++sweep) {
      fit_sum(std::numbers::e);
      for (Unit& each : units_) refit(each);
    }
  }

 private:
  SparseRegression regress(RegressionMoments moments, std::span<const int> unpenalized = {}) const {
    moments.target_variance = noise_variance();
    return fit_sparse_regression(std::move(moments), effects_, unpenalized);
  }

  Values factors_of(const Unit& unit) const {
    Values factors = tanh_of(design_.times(unit.gate));
    for (float& factor : factors) factor += static_cast<float>(unit.offset);
    return factors;
  }

  void rescale(Unit& unit, const UnitScales& scales) const {
    for (double& weight : unit.value) weight *= scales.slope;
    unit.offset = scales.slope == 0 ? 0 : scales.offset / scales.slope;
    unit.output = combined(factors_of(unit), design_.times(unit.value), std::multiplies());
  }

  void refit(Unit& unit) {
    const Values target = combined(residual_, unit.output, std::plus());
    unit.value = pruned(regress(design_.moments(target, factors_of(unit))).weights);
    const Values value = design_.times(unit.value);
    const Coefficients before = unit.gate;
    const Coefficients proposed = gauss_newton_gate(unit, value, target);
    UnitScales best;
    for (const double step : {1.0, 0.5, 0.0}) {
      for (const double steepening : {0.6, 1.0, 1.6}) {
        Coefficients gate(before.size());
        std::ranges::transform(before, proposed, gate.begin(), [&](double from, double to) {
          return steepening * std::lerp(from, to, step);
        });
        const Values argument = design_.times(gate);
        const Values moves = centered(argument);
        const double steepness = std::sqrt(dot(moves, moves) / static_cast<double>(moves.size()));
        const UnitScales scales = least_squares(value, argument, target);
        if (steepness > kMaxSteepness || scales.explained <= best.explained) continue;
        best = scales;
        unit.gate = std::move(gate);
      }
    }
    rescale(unit, best);
    residual_ = combined(target, unit.output, std::minus());
  }

  // A sparse regression on the unit's derivatives by its gate's weights, and by its offset.
  Coefficients gauss_newton_gate(const Unit& unit, const Values& value, Values target) const {
    const Values argument = design_.times(unit.gate);
    Values slopes = tanh_of(argument);
    for (std::size_t row = 0; row < slopes.size(); ++row) {
      const float gate = slopes[row];
      slopes[row] = value[row] * (1 - (gate * gate));
      target[row] += (slopes[row] * argument[row]) - (value[row] * gate);
    }
    const std::array unpenalized = {unit.first_gate, design_.ones(), design_.columns()};
    Coefficients weights = regress(design_.moments(target, slopes, value), unpenalized).weights;
    weights.pop_back();
    return pruned(std::move(weights));
  }

  const Design& design_;
  int effects_;
  Values residual_;
  RegressionMoments moments_;
  Coefficients sum_;
  Values sum_output_;
  std::vector<Unit> units_;
};

GatedRegression result_of(const Backfitting& fit, const Design& design) {
  Coefficients sum = fit.sum();
  GatedRegression result{.fitted = design.times(sum)};
  for (const Unit& unit : fit.units()) {
    if (dot(unit.output, unit.output) == 0) continue;
    for (std::size_t at = 0; at < sum.size(); ++at) sum[at] += unit.offset * unit.value[at];
    result.fitted = combined(std::move(result.fitted), unit.output, std::plus());
    result.units.push_back({design.for_inputs(unit.value), design.for_inputs(unit.gate)});
  }
  const float first = result.fitted.front();
  result.fitted = centered(std::move(result.fitted));
  sum.back() += result.fitted.front() - first;
  result.sum = design.for_inputs(sum);
  return result;
}

}  // namespace

GatedRegression fit_gated_regression(std::span<const float> inputs, int width,
                                     std::span<const float> target,
                                     const GatedRegressionOptions& options) {
  if (target.empty()) return {.sum = Coefficients(width + 1)};
  const Design design(inputs, width);
  Backfitting fit(design, {target.begin(), target.end()}, options.effects);
  bool is_found = fit.fit_sum(options.min_bayes_factor);
  if (options.gates == 0 || fit.noise_variance() <= 0) return result_of(fit, design);

  const GateSearch search(design);
  for (int gate = 0; gate < options.gates; ++gate, is_found = true) {
    const GateCandidate candidate = search.best_for(centered(fit.residual()), fit.noise_variance());
    const double needed = std::max(options.min_bayes_factor, is_found ? kMinFurtherFactor : 1);
    if (candidate.log_bayes_factor <= std::log(needed)) break;
    fit.add_unit(candidate);
  }
  return result_of(fit, design);
}

}  // namespace ml
