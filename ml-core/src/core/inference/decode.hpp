#pragma once

#include <cstdint>

#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/base/policy/detail/decode.hpp>
#include <ml/core/device/workgroup.hpp>
#include <ml/core/inference/row_context.hpp>

namespace ml {

// From the last stage's outputs to a target. An item is a row of the batch.
struct DecodeHead {
  static constexpr int kThreads = 32;
  static constexpr int kLanes = 32;

  const float* inputs;  // [rows, input_width]
  int input_width;
  const float* outputs;  // [rows, stride]
  const int* places;     // of each of the policy's outputs in such a row
  int stride;
  const float* support;
  int atoms;  // 1 without a support
  float tail;
  int actions;  // the number of scores, or of the outputs that make an exposure
  ScoreLayout layout;
  bool is_categorical;
  bool dueling;
  bool by_regime;
  ExposureRule rule;
  const RowContext* contexts;
  Target* targets;
  float* gains;

  ML_HOST_DEVICE int width() const { return (actions + (dueling ? 1 : 0)) * atoms; }
  int scratch_floats() const { return width() + actions; }

  ML_HOST_DEVICE void add_value(float* rows, const float* value, int atom, int first,
                                int last) const {
    float sum = 0;
    for (int action = first; action < last; ++action) sum += rows[(action * atoms) + atom];
    const float shift = value[atom] - (sum / static_cast<float>(last - first));
    for (int action = first; action < last; ++action) rows[(action * atoms) + atom] += shift;
  }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* scratch) const {
    const RowContext context = contexts[item];
    const int* const own = places + (by_regime ? static_cast<int>(context.regime) * width() : 0);
    float unsound = 0;  // NaN once a number is not finite, which a ReLU or a softmax could hide
    for (const int at : workgroup.each(input_width))
      unsound += 0 * inputs[(std::int64_t{item} * input_width) + at];
    ML_UNROLL(4)
    for (const int at : workgroup.each(width())) {
      scratch[at] = outputs[(std::int64_t{item} * stride) + own[at]];
      unsound += 0 * scratch[at];
    }
    unsound = workgroup.sum(unsound);
    workgroup.sync();

    float* const rows = scratch + (dueling ? atoms : 0);
    for (const int atom : workgroup.each(dueling ? atoms : 0)) {
      if (layout == ScoreLayout::kBranches) {
        add_value(rows, scratch, atom, 0, kExposures);
        add_value(rows, scratch, atom, kExposures, kExposures + kOrderTypes);
        add_value(rows, scratch, atom, kExposures + kOrderTypes, actions);
      } else {
        add_value(rows, scratch, atom, 0, actions);
      }
    }
    workgroup.sync();

    float* const scores = scratch + width();
    for (const int action : workgroup.each(actions)) {
      const auto logit = [&](int atom) { return rows[(action * atoms) + atom]; };
      scores[action] =
          unsound + (is_categorical ? tail_mean(logit, support, atoms, tail) : logit(0));
    }
    workgroup.sync();
    if (!workgroup.leads()) return;
    const Target target = layout == ScoreLayout::kExposure
                              ? follow(rule, exposure_score(scores, actions), context.volatility,
                                       context.held, context.mask)
                              : target_from(scores, layout, context.mask);
    targets[item] = context.is_scored() ? target : Target{.gain = NAN};
    gains[item] = targets[item].gain;
  }
};

}  // namespace ml
