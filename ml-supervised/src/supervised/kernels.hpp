#pragma once

#include <cstdint>

#include <ml/base/detail/permutation.hpp>
#include <ml/base/random.hpp>

namespace ml::supervised {

struct DropoutMask {
  Random random;
  const std::int64_t* draw;
  float rate;
  float* mask;

  ML_HOST_DEVICE void operator()(int index) const {
    mask[index] = static_cast<float>(random.uniform(*draw, index) >= rate) * (1 / (1 - rate));
  }
};

// An epoch visits every window once. Its last batch is filled up with windows of weight 0, so that
// every batch has one shape. An item is a window of one part of a batch.
struct PickWindows {
  Permutation permutation;
  const std::int64_t* parts_done;
  std::int64_t windows;
  std::int64_t batch;
  std::int64_t part;  // windows in one
  std::int64_t* starts;
  float* weights;

  ML_HOST_DEVICE void operator()(int index) const {
    const std::int64_t epoch_size = round_up(windows, batch);
    const std::int64_t drawn = (*parts_done * part) + index;
    const std::int64_t place = drawn % epoch_size;
    starts[index] = permutation.at(drawn / epoch_size, static_cast<std::uint32_t>(place % windows));
    weights[index] =
        place < windows ? 1 / static_cast<float>(batch < windows ? batch : windows) : 0;
  }
};

}  // namespace ml::supervised
