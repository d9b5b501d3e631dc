#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/execution/actions.hpp>

namespace ml {

// At a tie, the one nearer to flat.
inline Exposure nearest_exposure(double exposure) {
  constexpr double kRounding = 1e-9;
  const double halves = std::floor((2 * std::min(std::abs(exposure), 1.0)) + 0.5 - kRounding);
  return static_cast<Exposure>(static_cast<int>(Exposure::kFlat) +
                               static_cast<int>(std::copysign(halves, exposure)));
}

// A strategy's answer for one instrument: the position to hold, and how to send the order.
struct Target {
  double exposure = 0;  // from -1 to 1, as a share of a full position
  OrderType order = OrderType::kMarket;
  Urgency urgency = Urgency::kNormal;
  float confidence = 0;  // from 0 to 1; no calibrated probability
  // How much better than flat it is thought to be, in the strategy's own units. Instruments are
  // ranked by it. NaN says that the strategy's output was not finite.
  float gain = 0;
  // How much better long is thought to be than short, in the same units. sizing.top_k ranks by it,
  // or by the exposure where it is 0.
  float score = 0;

  ML_HOST_DEVICE static constexpr Target of(FactoredAction action) {
    return {share_of(action.exposure), action.order, action.urgency};
  }

  FactoredAction nearest_action() const { return {nearest_exposure(exposure), order, urgency}; }

  Target within(ActionMask mask) const {
    Target legal = *this;
    legal.exposure = std::clamp(exposure, share_of(mask.lowest), share_of(mask.highest));
    if (mask.market_only) legal.order = OrderType::kMarket;
    return legal;
  }
};

}  // namespace ml
