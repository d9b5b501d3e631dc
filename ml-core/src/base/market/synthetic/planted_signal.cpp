#include "base/market/synthetic/planted_signal.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace ml {
namespace {

double feature_named(const Features& features, std::string_view name) {
  return features.at(std::ranges::find(feature_names(), name) - feature_names().begin());
}

}  // namespace

PlantedSignal::PlantedSignal(const SyntheticOptions& options)
    : kind_(options.signal_kind), strength_(std::sqrt(options.signal)) {}

void PlantedSignal::update(const Bar& bar) {
  closes_.push(bar.close);
  const double log_return = std::log(bar.close / closes_.ago(1));
  direction_ = std::tanh(drive(bar, log_return / volatility_.update(log_return)));
}

double PlantedSignal::drive(const Bar& bar, double standardised_return) {
  if (kind_ == SignalKind::kTrend) {
    // The slow average ends each trend, which keeps the price in range.
    return 12 * (fast_.update(standardised_return) - slow_.update(standardised_return));
  }
  const Features features = features_.update(bar);
  if (kind_ == SignalKind::kTimeOfDay) return 3 * feature_named(features, "day_sin");
  const bool follows = kind_ == SignalKind::kRegimeFlip ? regime_of(features) == Regime::kTrending
                                                        : kind_ == SignalKind::kMomentum;
  return (follows ? 2 : -2) * feature_named(features, "return_over_10");
}

}  // namespace ml
