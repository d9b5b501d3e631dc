#pragma once

#include <cstdint>

#include <ml/core/detail/atomic.hpp>
#include <ml/core/detail/operand.hpp>
#include <ml/core/inference/row_context.hpp>

#include "infra/deploy/forecast_advice.hpp"

// A GPU reads and writes the host's pinned memory itself, which spares the graph its copy nodes.
namespace ml::engine {

// An item is 16 bytes.
struct CopyIn {
  const Quad<float>* host;
  Quad<float>* device;

  ML_HOST_DEVICE void operator()(int index) const { device[index] = host[index]; }
};

// An item is an instrument.
struct AdviseOnForecast {
  const float* totals;
  int horizon;
  const RowContext* contexts;
  Advice* advice;
  float* gains;

  ML_HOST_DEVICE void operator()(int row) const {
    const float total = totals[row];
    const ActionMask mask = contexts[row].mask;
    const Exposure exposure = total > 0 ? mask.highest : mask.lowest;
    advice[row] = contexts[row].is_scored() && std::isfinite(total)
                      ? Advice{{.exposure = exposure},
                               sign_confidence(total, horizon),
                               total * share_of<float>(exposure)}
                      : Advice{.gain = NAN};
    gains[row] = advice[row].gain;
  }
};

// An item is an instrument, and also a row of the result.
struct CopyOut {
  const RowContext* contexts;
  const Advice* advice;
  const int* chosen;  // null for all, in order
  int results;
  Scored* host;
  std::uint64_t* unsound;

  ML_HOST_DEVICE void operator()(int row) const {
    if (contexts[row].is_scored() && std::isnan(advice[row].gain)) atomic_add(*unsound, 1);
    if (row >= results) return;
    const int instrument = chosen != nullptr ? chosen[row] : row;
    host[row] = {instrument, instrument < 0 ? Advice{} : advice[instrument]};
  }
};

}  // namespace ml::engine
