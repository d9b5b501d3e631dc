#pragma once

#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/base/policy.hpp>

// From an agent's scores to its target. The backtest, the runtime and the GPU all use it.
namespace ml {

enum class ScoreLayout : std::uint8_t {
  kRouted,    // 5 exposures; the router then places the order
  kBranches,  // 5, 3 and 3
  kJoint,     // 45
};

// An error unless the head has the branches 5, 3, 3, or the exposure branch alone.
Result<ScoreLayout> layout_of(const PolicyHead& head);

// The first of the best.
ML_HOST_DEVICE inline int best_index(const float* scores, int count) {
  int best = 0;
  for (int at = 1; at < count; ++at) best = scores[at] > scores[best] ? at : best;
  return best;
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
  return {share_of(action.exposure), action.order, action.urgency, 1 / mass,
          top - score_of(static_cast<int>(Exposure::kFlat))};
}

// The same with the router's order, where the agent chooses none.
inline Target target_from(const float* scores, ScoreLayout layout, const Situation& situation) {
  Target target = target_from(scores, layout, situation.mask);
  if (layout == ScoreLayout::kRouted) {
    const Target routed = situation.route(target.exposure);
    target.order = routed.order;
    target.urgency = routed.urgency;
  }
  return target;
}

}  // namespace ml
