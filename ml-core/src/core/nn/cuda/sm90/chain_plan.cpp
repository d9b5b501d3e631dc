#include <algorithm>

#include <ml/base/host_device.hpp>

#include "core/nn/cuda/sm90/chain.hpp"
#include "core/nn/cuda/sm90/sm90.hpp"
#include "core/nn/cuda/sm90/tensor_map.hpp"

namespace ml::cuda {
namespace {

int width_of(const at::Tensor& slice) { return static_cast<int>(slice.stride(1)); }

bool add_layer(const Product& product, Chain& chain) {
  const auto narrow = [](std::int64_t value) { return static_cast<std::int16_t>(value); };
  const std::int64_t depth = product.source().size(2);
  const std::int64_t columns = product.result.size(2);
  const std::int64_t to = product.result.storage_offset();
  const std::int64_t from = product.source().storage_offset();
  if (chain.layer_count == Chain::kMaxLayers ||
      chain.job_count + ceil_div<std::int64_t>(columns, kSlab) > Chain::kMaxJobs) {
    return false;
  }
  if (to % 16 != 0 && product.kind != ProductKind::kOutput) return false;

  const std::int64_t bias = product.weights[0][-1].storage_offset();
  for (std::int64_t column = 0; column < columns; column += kSlab) {
    chain.jobs.at(chain.job_count++) = {
        .bias = static_cast<int>(bias + column),
        .scale = product.scale,
        .layer = static_cast<std::int8_t>(chain.layer_count),
        .columns = static_cast<std::int8_t>(std::min<std::int64_t>(columns - column, kSlab)),
        .column = narrow(column),
        .first_slab = narrow(from / kSlab),
        .slabs = narrow(ceil_div<std::int64_t>((from % kSlab) + depth, kSlab)),
        .first_depth = narrow(-(from % kSlab)),
        .to = narrow(to + column)};
  }
  chain.weights.at(chain.layer_count++) = map_of(product.weights.slice(1, 0, -1), kSlab);
  return true;
}

// Every block reads all the weights, so blocks are tall where there are enough to fill the card.
bool fit(const Card& card, Chain& chain) {
  const bool is_large = chain.passes * ceil_div(chain.rows, kSlab) > card.share;
  for (chain.tiles = is_large ? 2 : 1; chain.tiles > 0; --chain.tiles) {
    for (chain.ring = Chain::kMaxRing; chain.ring >= 2; --chain.ring) {
      if (chain.shared_bytes() <= card.shared_bytes) return true;
    }
  }
  return false;
}

}  // namespace

bool try_chain(const ProductChain& products, Precision precision) {
  if (products.stages.empty() || products.stages.size() > Chain::kMaxStages) return false;
  const Product& first = products.stages.front().front();
  const Card card = card_of(first.x.device(), precision);
  Chain chain{.all_weights = first.weights.storage().data(),
              .backward = first.kind == ProductKind::kInputGradient,
              .passes = int_size(first.x, 0),
              .kept_passes = products.kept_passes,
              .rows = int_size(first.x, 1),
              .pass_weights = static_cast<int>(first.weights.stride(0)),
              .input_slabs = ceil_div(width_of(first.source()), kSlab)};
  for (const std::vector<Product>& stage : products.stages) {
    for (const Product& product : stage) {
      if (!add_layer(product, chain)) return false;
    }
    const at::Tensor& result = stage.front().result;
    const bool is_output = stage.front().kind == ProductKind::kOutput;
    if (is_output) {
      chain.output = result.data_ptr<float>();
      chain.output_width = width_of(result);
    }
    const int slabs = is_output ? 0 : ceil_div(width_of(result), kSlab);
    chain.is_ragged = chain.is_ragged || (!is_output && width_of(result) % kSlab != 0);
    chain.stages.at(chain.stage_count++) = {chain.job_count, slabs};
    int& buffer = chain.buffer_slabs.at(chain.stage_count % 2);
    buffer = std::max(buffer, slabs);
  }
  chain.buffer_slabs[0] = std::max(chain.buffer_slabs[0], chain.input_slabs);
  if (!fit(card, chain)) return false;
  chain.launches_next = 4 * chain.blocks() < card.share;

  const auto whole = [&](const at::Tensor& slice) {
    return map_of(whole_of(slice), chain.tiles * kSlab);
  };
  chain.input = whole(first.source());
  for (int index = 0; index < chain.stage_count; ++index) {
    const Product& product = products.stages[index].front();
    if (product.kind != ProductKind::kOutput) chain.results.at(index) = whole(product.result);
    if (chain.backward) chain.gates.at(index) = whole(product.x);
  }
  launch_chain(card, chain);
  return true;
}

}  // namespace ml::cuda
