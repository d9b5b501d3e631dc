#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/core/optim/schedule.hpp>

#include "core/optim/cpu/squares.hpp"

// Adam's three launches: measure the gradient, decide on the step, take it.
namespace ml {

struct AdamState {
  std::int64_t updates;
  std::int64_t skipped;
  std::int64_t paused;
  std::int64_t good_in_a_row;
  double gradient_norm_sum;
  float learning_rate;

  // For the step that follows.
  bool is_taken;
  std::array<char, 3> padding;  // named, so that no stray bytes are saved
  float gradient_factor;        // undoes the loss scale, and clips
  float step_size;              // the rate over the first moment's bias correction
  float root_correction;        // 1 / sqrt of the second moment's
  int last_padding;
};

struct SumSquares {
  static constexpr int kChunk = 2048;
  static constexpr int kThreads = 256;
  static constexpr int kLanes = 32;
  static int scratch_floats() { return kThreads / kLanes; }

  const float* values;
  int size;
  float* sums;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int chunk, float* scratch) const {
    const float* own = values + (chunk * kChunk);
    const int left = size - (chunk * kChunk);
    float sum = 0;
#ifdef __CUDA_ARCH__
    for (const int index : workgroup.each(left < kChunk ? left : kChunk))
      sum += own[index] * own[index];
#else
    sum = cpu::sum_of_squares(own, left < kChunk ? left : kChunk);
#endif
    sum = workgroup.sum_all(sum, scratch);
    if (workgroup.leads()) sums[chunk] = sum;
  }
};

struct DecideStep {
  static constexpr int kThreads = 256;
  static constexpr int kLanes = 32;
  static constexpr int kGrowthInterval = 2000;
  static constexpr float kMaxLossScale = 0x1p24F;
  static int scratch_floats() { return kThreads / kLanes; }

  const float* squares;
  int chunks;
  Schedule learning_rate;
  float log_beta1;
  float log_beta2;
  float max_gradient_norm;
  bool scale_loss;
  float* loss_scale;
  const int* paused;
  AdamState* state;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int /*item*/, float* scratch) const {
    AdamState next = *state;
    float scale = *loss_scale;
    const bool is_paused = *paused != 0;
    float sum = 0;
    for (const int chunk : workgroup.each(chunks)) sum += squares[chunk];
    sum = workgroup.sum_all(sum, scratch);
    if (!workgroup.leads()) return;
    advance(next, scale, is_paused, sum, planned(next));
    *state = next;
    *loss_scale = scale;
  }

  // The state after a step that is taken, as far as that does not depend on the gradient.
  ML_HOST_DEVICE AdamState planned(AdamState next) const {
    next.learning_rate = learning_rate.at(next.updates + next.paused);
    const auto count = static_cast<float>(++next.updates);
    next.step_size = next.learning_rate / -std::expm1(count * log_beta1);
    next.root_correction = 1.0F / std::sqrt(-std::expm1(count * log_beta2));
    next.is_taken = true;
    ++next.good_in_a_row;
    return next;
  }

  ML_HOST_DEVICE void advance(AdamState& next, float& scale, bool is_paused, float sum_of_squares,
                              const AdamState& plan) const {
    const float norm = std::sqrt(sum_of_squares) / scale;
    next.is_taken = !is_paused && std::isfinite(norm);
    if (is_paused) {
      ++next.paused;
    } else if (next.is_taken) {
      const bool clips = max_gradient_norm > 0 && norm > max_gradient_norm;
      next = plan;
      next.gradient_factor = (clips ? max_gradient_norm / norm : 1.0F) / scale;
      next.gradient_norm_sum += norm;
      if (scale_loss && next.good_in_a_row % kGrowthInterval == 0)
        scale = std::fmin(2 * scale, kMaxLossScale);
    } else {
      ++next.skipped;
      next.good_in_a_row = 0;
      if (scale_loss) scale = std::fmax(scale / 2, 1.0F);
    }
  }
};

// An item is a chunk of parameters, so that on a CPU the loop over it is vectorised.
struct TakeStep {
  static constexpr int kChunk = 512;
  static constexpr int kThreads = 128;
  static constexpr int kLanes = 32;
  static int scratch_floats() { return 0; }

  const AdamState* state;
  float beta1;
  float beta2;
  float epsilon;
  float weight_decay;
  float average_rate;
  int size;
  const float* gradients;
  float* parameters;
  float* first_moments;
  float* second_moments;
  float* averages;  // may be null

  struct Element {
    float gradient;
    float parameter;
    float first;
    float second;
    float average;
  };

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int chunk, float* /*scratch*/) const {
    const AdamState step = *state;
    if (!step.is_taken) return;
    const int begin = chunk * kChunk;
    const int count = size - begin < kChunk ? size - begin : kChunk;
#ifdef __CUDA_ARCH__
    // With several loads in flight each, few threads use up the memory's bandwidth, and the rest of
    // the card is left to other runs.
    if (count == kChunk) {
      const int own = begin + static_cast<int>(threadIdx.x);
      std::array<Element, kChunk / kThreads> loaded;
      ML_UNROLL(4)
      for (int at = 0; at < kChunk / kThreads; ++at) loaded[at] = load(own + (at * kThreads));
      ML_UNROLL(4)
      for (int at = 0; at < kChunk / kThreads; ++at)
        update(own + (at * kThreads), loaded[at], step);
      return;
    }
#endif
    for (const int offset : workgroup.each(count))
      update(begin + offset, load(begin + offset), step);
  }

  ML_HOST_DEVICE Element load(int i) const {
    return {gradients[i], parameters[i], first_moments[i], second_moments[i],
            averages != nullptr ? averages[i] : 0.0F};
  }

  ML_HOST_DEVICE void update(int i, const Element& old, const AdamState& step) const {
    const Element next = after(old, step);
    if (averages != nullptr) averages[i] = next.average;
    first_moments[i] = next.first;
    second_moments[i] = next.second;
    parameters[i] = next.parameter;
  }

  ML_HOST_DEVICE Element after(const Element& old, const AdamState& step) const {
    const float kept = 1 - (step.learning_rate * weight_decay);
    const float gradient = old.gradient * step.gradient_factor;
    const float first = (beta1 * old.first) + ((1 - beta1) * gradient);
    const float second = (beta2 * old.second) + ((1 - beta2) * gradient * gradient);
#ifdef __CUDA_ARCH__
    // These are within two units of the last place, and a tenth of the instructions.
    float root = 0;
    asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(second));
    const float move = __fdividef(step.step_size * first, (root * step.root_correction) + epsilon);
#else
    const float move =
        step.step_size * first / ((std::sqrt(second) * step.root_correction) + epsilon);
#endif
    const float parameter = (kept * old.parameter) - move;
    return {gradient, parameter, first, second,
            old.average + (average_rate * (parameter - old.average))};
  }
};

}  // namespace ml
