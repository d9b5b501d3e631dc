#include <ml/base/host_device.hpp>

#include "core/nn/cuda/sm90/sm90.hpp"
#include "core/nn/cuda/sm90/tensor_map.hpp"
#include "core/nn/cuda/sm90/weight_gradients.hpp"

namespace ml::cuda {

bool try_weight_gradients(std::span<const Product> products, Precision precision) {
  if (products.size() > WeightGradients::kMaxLayers) return false;
  const Product& first = products.front();
  const Card card = card_of(first.x.device(), precision);
  WeightGradients work{.rows = int_size(first.x, 1),
                       .slices = int_size(first.result, 0) / int_size(first.dy, 0),
                       .slice_stride = static_cast<int>(first.result.stride(0))};
  for (const Product& product : products) {
    const int inputs = int_size(product.x, 2);
    const int outputs = int_size(product.dy, 2);
    work.x.at(work.layer_count) = map_of(product.x, 64);
    work.dy.at(work.layer_count) = map_of(product.dy, 64);
    work.results.at(work.layer_count) = map_of(product.result.slice(1, 0, -1), 16);
    work.layers.at(work.layer_count++) = {product.result[0][-1].data_ptr(), inputs, outputs,
                                          int_size(product.dy, 0), work.tiles};
    work.tiles += int_size(product.dy, 0) * ceil_div(inputs, WeightGradients::kTile) *
                  ceil_div(outputs, WeightGradients::kTile);
  }
  // Launched early, blocks would double up on the multiprocessors that the backward pass leaves.
  work.stages = work.tiles * work.slices <= card.share ? 6 : 3;
  work.launches_next = 4 * work.tiles * work.slices <= card.share;
  launch_weight_gradients(card, work);
  return true;
}

}  // namespace ml::cuda
