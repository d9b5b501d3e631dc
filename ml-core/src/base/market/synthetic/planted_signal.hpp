#pragma once

#include <ml/base/market/features/detail/indicators.hpp>
#include <ml/base/market/features/features.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>

namespace ml {

// The expected return of the next bar, from past bars alone. The generator adds it to the price,
// and the oracle trades on it.
//
// Its size is at most sqrt(synthetic.signal) times the recent root mean square return, so it
// explains at most that share of the variance.
class PlantedSignal {
 public:
  explicit PlantedSignal(const SyntheticOptions& options);

  void update(const Bar& bar);

  double volatility() const { return volatility_.value(); }
  double expected_return() const { return strength_ * volatility() * direction_; }

 private:
  double drive(const Bar& bar, double standardised_return);

  SignalKind kind_;
  double strength_;
  double direction_ = 0;  // from -1 to 1
  Window<2> closes_;
  Volatility volatility_{48};
  Average fast_ = Average::exponential(16);
  Average slow_ = Average::exponential(64);
  FeatureStream features_;
};

}  // namespace ml
