#include "core/nn/narrow_plan.hpp"

#include <algorithm>

namespace ml {

bool fits_narrow(const Network& network) {
  const auto fits = [](const Network::Stage& stage) {
    return stage.size() == 1 && stage.front().input_gradient_scale == 1 &&
           stage.front().inputs <= cuda::NarrowNetwork::kMaxWidth;
  };
  const auto& stages = network.stages();
  return (stages.size() == 2 || stages.size() == 3) && std::ranges::all_of(stages, fits) &&
         stages.back().front().outputs <= cuda::NarrowNetwork::kMaxOutputs;
}

// A block takes a slice. It reads the weights and writes their gradient, so where there are rows
// enough it takes several tiles.
int narrow_slices(int rows) {
  const int tiles = ceil_div(rows, cuda::NarrowNetwork::kTileRows);
  const int most = std::clamp(tiles / 4, 32, 256);
  return ceil_div(tiles, ceil_div(tiles, most));
}

cuda::NarrowNetwork narrow_view(const Network& network, const NetworkWeights& weights, int rows,
                                const at::Tensor& kept_input) {
  using Layer = cuda::NarrowNetwork::Layer;
  const auto layer_of = [](const Network::Stage& stage) {
    return Layer{stage.front().means, padded_width(stage.front().inputs), stage.front().columns()};
  };
  const auto& stages = network.stages();
  return {.first = layer_of(stages.front()),
          .second = stages.size() == 3 ? layer_of(stages[1]) : Layer{},
          .last = layer_of(stages.back()),
          .weights = weights.of(stages.front().front()).data_ptr(),
          .pass_weights = network.mean_size(),
          .rows = rows,
          .kept_input = kept_input.defined() ? kept_input.data_ptr() : nullptr};
}

}  // namespace ml
