#pragma once

#include <cstdint>

#include <ml/core/device/detail/atomic.hpp>
#include <ml/core/inference/row_context.hpp>
#include <ml/core/tensor/detail/operand.hpp>

// A GPU reads and writes the host's pinned memory itself, which spares the graph its copy nodes.
namespace ml::engine {

// An item is 16 bytes.
struct CopyIn {
  const Quad<float>* host;
  Quad<float>* device;

  ML_HOST_DEVICE void operator()(int index) const { device[index] = host[index]; }
};

// An item is an instrument, and also a row of the result.
struct CopyOut {
  const RowContext* contexts;
  const Target* targets;
  const int* chosen;  // null for all, in order
  int results;
  Scored* host;
  std::uint64_t* non_finite;

  ML_HOST_DEVICE void operator()(int row) const {
    if (contexts[row].is_scored() && std::isnan(targets[row].gain)) atomic_add(*non_finite, 1);
    if (row >= results) return;
    const int instrument = chosen != nullptr ? chosen[row] : row;
    host[row] = {instrument, instrument < 0 ? Target{} : targets[instrument]};
  }
};

}  // namespace ml::engine
