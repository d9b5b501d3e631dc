#pragma once

#include <cstdint>
#include <vector>

#include <ml/base/market/signal/linear.hpp>

// Which features hold a signal. A network that is shown dozens that do not will fit their noise.
namespace ml {

// The regression that screens.
inline constexpr LinearOptions kScreeningOptions{.min_bayes_factor = 3, .gates = 3};

struct Screening {
  Span train;
  LinearModel regression;
};

// The panel's own, if it was screened on this span.
LinearModel screening_regression(const Panel& panel, Span train);

enum class Shown : std::uint8_t {
  kSignal,               // the features of the regression's forecast
  kSignalAndVolatility,  // and those by which it expects large or small returns
  kAll,
};

// Their places among the market's features. All of them where the regression found nothing.
std::vector<int> relevant_features(const Panel& panel, const LinearModel& regression, Shown shown);

// How strong a signal a model should expect, given the regression. Where that found nothing, only a
// signal that is strong enough to be believed without it gets a position.
SignalFit signal_of(const LinearModel& regression, std::int64_t training_bars);

// The market with the other features hidden, and with a fit().signal. It reads nothing outside
// `train`.
Market screen_features(const Market& market, Span train, Shown shown = Shown::kSignal);
Panel screen_features(const Panel& panel, Span train, Shown shown = Shown::kSignal);

}  // namespace ml
