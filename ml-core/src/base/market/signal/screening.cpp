#include <ml/base/market/signal/screening.hpp>

#include <algorithm>
#include <cmath>

namespace ml {
namespace {

// Of a signal that explains 1% of the next return.
constexpr double kStrongSignal = 0.1;
// A feature counts from this share of the largest weight in one of the regression's outputs.
constexpr float kRelevantWeight = 0.15F;
constexpr int kScaleOutput = 1;

}  // namespace

LinearModel screening_regression(const Panel& panel, Span train) {
  const Screening* known = panel.screening();
  return known != nullptr && known->train == train ? known->regression
                                                   : fit_linear(panel, train, kScreeningOptions);
}

std::vector<int> relevant_features(const Panel& panel, const LinearModel& regression, Shown shown) {
  const PolicyLayer& layer = regression.layer;
  std::vector<bool> counts(layer.inputs, shown == Shown::kAll || regression.strength == 0);
  for (int output = 0; output < std::ssize(layer.bias); ++output) {
    if (output == kScaleOutput && shown == Shown::kSignal) continue;
    const std::span weights =
        std::span(layer.weight).subspan(1UL * output * layer.inputs, layer.inputs);
    const auto [lowest, highest] = std::ranges::minmax(weights);
    for (int input = 0; input < layer.inputs; ++input) {
      if (std::abs(weights[input]) > kRelevantWeight * std::max(-lowest, highest))
        counts[input] = true;
    }
  }
  std::vector<int> features;
  for (int feature = 0; feature < std::ssize(panel.feature_names()); ++feature) {
    if (counts[observation_index(feature)]) features.push_back(feature);
  }
  // A drift alone needs none, but a network needs an input.
  if (features.empty()) features.push_back(kLogVolatilityFeature);
  return features;
}

SignalFit signal_of(const LinearModel& regression, std::int64_t training_bars) {
  if (regression.strength > 0) return {regression.strength, regression.rule.band};
  // Three deviations of what a fit of all the features makes of noise.
  return {.strength = kStrongSignal,
          .noise = 3 * std::sqrt(regression.layer.inputs / static_cast<double>(training_bars))};
}

Panel screen_features(const Panel& panel, Span train, Shown shown) {
  const LinearModel regression = screening_regression(panel, train);
  const std::vector<int> relevant = relevant_features(panel, regression, shown);
  std::vector<int> hidden;
  for (int feature = 0; feature < std::ssize(panel.feature_names()); ++feature) {
    if (!std::ranges::binary_search(relevant, feature)) hidden.push_back(feature);
  }
  SignalFit signal = signal_of(regression, panel.count_bars(train));
  const Rules<double> rules = panel.market().rules();
  signal.shows_drawdown =
      panel.fit().pooled == 0 && (rules.has_loss_limit() || rules.drawdown_penalty > 0);
  return panel.hiding(hidden).with_signal(signal).with_screening(
      std::make_shared<Screening>(train, regression));
}

Market screen_features(const Market& market, Span train, Shown shown) {
  return screen_features(Panel(market), train, shown).market();
}

}  // namespace ml
