#pragma once

#include <cstdint>

#include <ml/core/device/device.hpp>
#include <ml/core/device/execution.hpp>
#include <ml/core/nn/network.hpp>

// What ATen and autograd take for themselves on the reference and graph paths. These are no buffers
// of ours, so a dry run cannot count them.
namespace ml {

struct PassBytes {
  std::int64_t peak = 0;  // of a pass without a gradient
  std::int64_t kept = 0;  // by autograd, from a pass with one
  std::int64_t back = 0;  // the most that its backward pass adds to that
};

// From stage `spread_from` on there are `spread` times the rows.
PassBytes pass_bytes(const Network& network, std::int64_t rows, Precision precision,
                     std::size_t spread_from = 0, int spread = 1);

// What cuBLAS keeps on a GPU for that many pairs of a thread and a stream that multiply in ATen.
std::int64_t workspace_bytes(Device device, int users);

}  // namespace ml
