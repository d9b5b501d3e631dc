#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/base/policy/detail/decode.hpp>
#include <ml/base/random.hpp>
#include <ml/core/device/workgroup.hpp>
#include <ml/core/tensor/detail/operand.hpp>

#include "direct/learner/loss.hpp"

// An item of a kernel is a window. Its threads share the bars, and one of them runs along them.
namespace ml::direct {

struct WindowKernel {
  static constexpr int kThreads = 64;
  static constexpr int kLanes = 32;
  static constexpr int kSumFloats = kThreads / kLanes;
};

// Picks the batch's windows, and copies their features.
struct DrawWindows : WindowKernel {
  Random random;
  int span_bars;
  int instruments;
  int in_stretch;
  int window_bars;
  int width;
  const float* features;  // [instruments * span_bars, width]
  std::int64_t* draws;    // [windows]: how many came before
  std::int64_t* rows;
  float* inputs;

  static int scratch_floats() { return 0; }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int window, float* /*scratch*/) const {
    const int stretch = window / in_stretch;
    const std::int64_t instrument =
        (random.fork(1).below(instruments, draws[window], stretch) + (window % in_stretch)) %
        instruments;
    const std::int64_t first = (instrument * span_bars) +
                               random.below(span_bars - window_bars + 1, draws[window], stretch);
    const std::int64_t own = std::int64_t{window} * window_bars;
    for (const int bar : workgroup.each(window_bars)) rows[own + bar] = first + bar;
    const float* __restrict from = features + (first * width);
    float* __restrict to = inputs + (own * width);
    ML_UNROLL(8)
    for (const int at : workgroup.each(window_bars * width)) to[at] = from[at];
    workgroup.sync();
    if (workgroup.leads()) ++draws[window];
  }
};

// What the forward and the backward pass through the account both read.
struct Windows : WindowKernel {
  // The head's, for one row.
  struct Outputs {
    const float* __restrict of_network;
    const float* __restrict offsets;

    ML_HOST_DEVICE float operator[](int at) const { return of_network[at] + offsets[at]; }
  };

  int window_bars;
  int in_stretch;
  int count;   // of the head's outputs
  int stride;  // of a row of `outputs`
  float band;
  const ExposureBar* bars;
  const float* offsets;
  const std::int64_t* rows;
  const float* outputs;
  float* exposures;  // [windows, window_bars]
  float* returns;    // the same, like the next
  float* hedged;
  float* totals;  // [stretches, window_bars]: the sums of those
  float* moments;

  ML_HOST_DEVICE std::int64_t first_row(int window) const {
    return std::int64_t{window} * window_bars;
  }

  ML_HOST_DEVICE Outputs outputs_at(std::int64_t row) const {
    return {outputs + (row * stride), offsets + (rows[row] * count)};
  }

  // `own` and `after` start at the window's first bar.
  ML_HOST_DEVICE static float held_before(int bar, const ExposureBar* own, const float* after) {
    return bar == 0 || own[bar - 1].closes ? 0 : after[bar - 1];
  }
};

struct TradeWindows : Windows {
  int scratch_floats() const { return 2 * window_bars; }

  // A bar clamps what is held to a range, so the thread that runs along them has little to do.
  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int window, float* scratch) const {
    const std::int64_t first = first_row(window);
    const ExposureBar* own = bars + rows[first];
    float* __restrict after = scratch;  // the ranges' lower ends, until each bar is traded
    float* __restrict upper_ends = scratch + window_bars;
    for (const int bar : workgroup.each(window_bars)) {
      const float score = exposure_score(outputs_at(first + bar), count);
      const float furthest = bar == 0 || own[bar - 1].closes ? 0 : INFINITY;
      const ExposureBar now = own[bar];  // a GPU reads a copy in few loads
      after[bar] = now.exposure_after(0 - furthest, score, band);
      upper_ends[bar] = now.exposure_after(furthest, score, band);
    }
    workgroup.sync();
    if (workgroup.leads()) {
      float held = 0;
      ML_UNROLL(8)
      for (int bar = 0; bar < window_bars; ++bar)
        after[bar] = held = std::min(std::max(held, after[bar]), upper_ends[bar]);
    }
    workgroup.sync();
    for (const int bar : workgroup.each(window_bars)) {
      const ExposureBar now = own[bar];
      returns[first + bar] = now.net_return(held_before(bar, own, after), after[bar]);
      hedged[first + bar] = after[bar] * now.hedged;
      exposures[first + bar] = after[bar];
    }
  }
};

// An item is a stretch.
struct SumWindows : Windows {
  static int scratch_floats() { return kSumFloats; }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int stretch, float* scratch) const {
    const std::int64_t first = first_row(stretch * in_stretch);
    float sum = 0;
    float squares = 0;
    for (const int bar : workgroup.each(window_bars)) {
      float change = 0;
      float left_out = 0;
      ML_UNROLL(16)
      for (int window = 0; window < in_stretch; ++window) {
        change += returns[first + first_row(window) + bar];
        left_out += hedged[first + first_row(window) + bar];
      }
      totals[first_row(stretch) + bar] = change;
      sum += change - left_out;
      squares += change * change;
    }
    sum = workgroup.sum_all(sum, scratch);
    workgroup.sync();
    squares = workgroup.sum_all(squares, scratch);
    if (!workgroup.leads()) return;
    moments[2 * stretch] = sum;
    moments[(2 * stretch) + 1] = squares;
  }
};

// The loss's gradient by the network's outputs.
struct DifferentiateWindows : Windows {
  Loss loss;
  int stretches;
  const float* loss_scale;
  Operand gradient;  // laid out like `outputs`

  int scratch_floats() const { return kSumFloats + (4 * window_bars); }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int window, float* scratch) const {
    const float share = 1 / (static_cast<float>(stretches) * static_cast<float>(window_bars));
    const float mean = share * total(workgroup, 0, scratch);
    const Loss::Slopes slopes = loss.slopes(mean, share * total(workgroup, 1, scratch));
    const std::int64_t first = first_row(window);
    const ExposureBar* own = bars + rows[first];
    const float* after = exposures + first;
    const float* together = totals + first_row(window / in_stretch);

    // Of each bar: the loss's slope by its exposure and by the one before, and its exposure's slope
    // by that one and by the score.
    float* __restrict by_exposure = scratch + kSumFloats;
    float* __restrict by_held = by_exposure + window_bars;
    float* __restrict with_held = by_held + window_bars;
    float* __restrict with_score = with_held + window_bars;
    for (const int bar : workgroup.each(window_bars)) {
      const ExposureBar now = own[bar];
      const float held = held_before(bar, own, after);
      const float by_return =
          *loss_scale * share * (slopes.by_mean + (2 * slopes.by_square * together[bar]));
      const float trading = marginal_cost(now, after[bar] - held);
      const float closing = now.closes ? marginal_cost(now, after[bar]) : 0;
      by_exposure[bar] = by_return * (now.gain - now.carry_at(after[bar]) - trading - closing) -
                         (*loss_scale * share * slopes.by_mean * now.hedged);
      const bool carries_over = bar > 0 && !own[bar - 1].closes;
      const Source source = source_of(now, held, outputs_at(first + bar));
      by_held[bar] = carries_over ? by_return * trading : 0;
      with_held[bar] = carries_over && source == Source::kHeld ? 1 : 0;
      with_score[bar] = source == Source::kScore ? now.sizing : 0;
    }
    workgroup.sync();
    if (workgroup.leads()) {
      float later = by_exposure[window_bars - 1];
      ML_UNROLL(8)
      for (int bar = window_bars - 1; bar > 0; --bar)
        later = by_exposure[bar - 1] += by_held[bar] + (with_held[bar] * later);
    }
    workgroup.sync();
    for (const int bar : workgroup.each(window_bars))
      store_gradient(first + bar, outputs_at(first + bar), with_score[bar] * by_exposure[bar]);
  }

 private:
  // What a bar's exposure moves with.
  enum class Source : std::uint8_t { kHeld, kScore, kLimit };

  // On the band's very edge it follows the score, or a network that starts at 0 could never leave
  // it.
  ML_HOST_DEVICE Source source_of(const ExposureBar& now, float held, const Outputs& values) const {
    if (!now.takes_orders) return Source::kHeld;
    const float wanted = now.sizing * exposure_score(values, count);
    const float edge = within_band(held, wanted, band);
    if (edge < now.lowest || edge > now.highest) return Source::kLimit;
    return held > wanted - band && held < wanted + band ? Source::kHeld : Source::kScore;
  }

  ML_HOST_DEVICE static float marginal_cost(const ExposureBar& now, float trade) {
    const float size = now.cost + (1.5F * now.impact * std::sqrt(std::abs(trade)));
    return trade == 0 ? 0 : std::copysign(size, trade);
  }

  template <class Workgroup>
  ML_HOST_DEVICE float total(Workgroup workgroup, int moment, float* scratch) const {
    float sum = 0;
    for (const int stretch : workgroup.each(stretches)) sum += moments[(2 * stretch) + moment];
    sum = workgroup.sum_all(sum, scratch);
    workgroup.sync();
    return sum;
  }

  ML_HOST_DEVICE void store_gradient(std::int64_t row, const Outputs& values,
                                     float by_score) const {
    const float by_sum = by_score * std::exp(values[1]);
    gradient.store(row * stride, by_sum);
    gradient.store((row * stride) + 1, by_score * exposure_score(values, count));
    for (int at = 2; at < count; at += 2) {
      const float gate = std::tanh(values[at + 1]);
      gradient.store((row * stride) + at, by_sum * gate);
      gradient.store((row * stride) + at + 1, by_sum * values[at] * (1 - (gate * gate)));
    }
  }
};

}  // namespace ml::direct
