#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/orders.hpp>
#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/base/market/market.hpp>
#include <ml/base/policy.hpp>

// From an agent's scores to its target. The backtest, the runtime and the GPU all use it.
namespace ml {

enum class ScoreLayout : std::uint8_t {
  kRouted,    // 5 exposures; the router then places the order
  kBranches,  // 5, 3 and 3
  kJoint,     // 45
  kExposure,  // 1, which follow() reads
};

// An error unless the head has the branches 5, 3, 3, the exposure branch alone, or an exposure
// rule.
Result<ScoreLayout> layout_of(const PolicyHead& head);

// The first of the best.
ML_HOST_DEVICE inline int best_index(const float* scores, int count) {
  int best = 0;
  for (int at = 1; at < count; ++at) best = scores[at] > scores[best] ? at : best;
  return best;
}

// The volatility by which an ExposureRule scales, or 0 where the sizing already does so.
inline double unsized_volatility(const Rules<double>& rules, const MarketBar<double>& now) {
  return std::isinf(rules.target_volatility) ? now.volatility : 0;
}

// The volatility of a model's ExposureRule. A pooled one leaves all scaling to sizing.weights.
inline float rule_volatility(const MarketFit& fit) {
  return fit.pooled > 0 ? 0 : static_cast<float>(fit.return_deviation);
}

inline double held_exposure(const Situation& situation) {
  return situation.position.units /
         units_for(1.0, situation.rules, situation.account, situation.now);
}

// The exposure nearest to `held` that is within `band` of `wanted`.
template <class Real>
ML_HOST_DEVICE Real within_band(Real held, Real wanted, Real band) {
  return std::clamp(held, wanted - band, wanted + band);
}

// The confidence is the size of the exposure that is wanted, and the gain is the product of that
// one and the nearest legal one.
ML_HOST_DEVICE inline Target follow(ExposureRule rule, float output, double volatility, double held,
                                    ActionMask mask) {
  const double wanted =
      output * (rule.volatility > 0 && volatility > 0 ? rule.volatility / volatility : 1);
  if (!std::isfinite(static_cast<float>(wanted))) return {.gain = NAN};
  const double lowest = share_of(mask.lowest);
  const double highest = share_of(mask.highest);
  const auto edge = within_band<double>(held, wanted, rule.band);
  return {.exposure = std::clamp(edge, lowest, highest) + 0.0,  // never -0
          .confidence = fminf(std::abs(static_cast<float>(wanted)), 1),
          .gain = static_cast<float>(wanted * std::clamp(wanted, lowest, highest)),
          .score = static_cast<float>(wanted)};
}

// The confidence is the softmax of the legal exposures' scores at the chosen one, and the gain is
// its score above that of flat. Where a score is not finite the target is flat.
ML_HOST_DEVICE inline Target target_from(const float* scores, ScoreLayout layout, ActionMask mask) {
  const bool is_joint = layout == ScoreLayout::kJoint;
  const int separate = layout == ScoreLayout::kBranches ? kMaskSize : kExposures;
  for (int at = 0; at < (is_joint ? kActions : separate); ++at) {
    if (!std::isfinite(scores[at])) return {.gain = NAN};
  }

  // A joint exposure has a run of scores, of which those of market orders come first.
  const int orders = mask.market_only ? 1 : kOrderTypes;
  const int run = is_joint ? kOrderTypes * kUrgencies : 1;
  const auto best_in = [&](int exposure) {
    return is_joint ? best_index(scores + (exposure * run), orders * kUrgencies) : 0;
  };
  const auto score_of = [&](int exposure) { return scores[(exposure * run) + best_in(exposure)]; };

  const int lowest = static_cast<int>(mask.lowest);
  const int highest = static_cast<int>(mask.highest);
  int best = lowest;
  for (int at = lowest + 1; at <= highest; ++at) best = score_of(at) > score_of(best) ? at : best;
  const float top = score_of(best);
  float mass = 0;
  for (int at = lowest; at <= highest; ++at) mass += std::exp(score_of(at) - top);

  FactoredAction action{.exposure = static_cast<Exposure>(best)};
  if (is_joint) {
    const int rest = best_in(best);
    action = FactoredAction::from_branches(best, rest / kUrgencies, rest % kUrgencies);
  } else if (layout == ScoreLayout::kBranches) {
    action =
        FactoredAction::from_branches(best, best_index(scores + kExposures, orders),
                                      best_index(scores + kExposures + kOrderTypes, kUrgencies));
  }
  return {share_of(action.exposure),
          action.order,
          action.urgency,
          1 / mass,
          top - score_of(static_cast<int>(Exposure::kFlat)),
          score_of(highest) - score_of(lowest)};
}

inline Target with_routed_order(Target target, const Situation& situation) {
  const Target routed = situation.route(target.exposure);
  target.order = routed.order;
  target.urgency = routed.urgency;
  return target;
}

inline Target follow(ExposureRule rule, float output, const Situation& situation) {
  const double volatility = unsized_volatility(situation.rules, situation.now);
  return with_routed_order(
      follow(rule, output, volatility, held_exposure(situation), situation.mask), situation);
}

// The router places the order where the agent chooses none.
inline Target target_from(const float* scores, ScoreLayout layout, const Situation& situation) {
  const Target target = target_from(scores, layout, situation.mask);
  return layout == ScoreLayout::kRouted ? with_routed_order(target, situation) : target;
}

}  // namespace ml
