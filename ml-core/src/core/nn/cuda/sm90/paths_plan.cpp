#include <algorithm>
#include <ranges>

#include <ml/core/nn/detail/slab.hpp>

#include "core/nn/cuda/sm90/paths.hpp"
#include "core/nn/cuda/sm90/sm90.hpp"
#include "core/nn/cuda/sm90/tensor_map.hpp"
#include "core/nn/cuda/sm90/weight_gradients.hpp"

namespace ml::cuda {
namespace {

constexpr int kWarpRows = 16;

int to_int(std::int64_t value) { return static_cast<int>(value); }

std::int8_t slabs_of(const at::Tensor& source) {
  return static_cast<std::int8_t>(ceil_div(int_size(source, 2), kSlab));
}

class Planner {
 public:
  Planner(const ProductChain& chain, const std::vector<Product>& heads, Precision precision)
      : card_(card_of(heads.front().x.device(), precision)),
        paths_{.backward = heads.front().kind == ProductKind::kInputGradient,
               .heads = to_int(std::ssize(heads)),
               .segment_count = to_int(std::ssize(chain.stages)),
               .passes = to_int(heads.front().x.size(0)),
               .kept_passes = chain.kept_passes,
               .rows = to_int(heads.front().x.size(1)),
               .groups = 1} {
    // Two groups share their weights, where there are enough rows to fill the card.
    if (paths_.blocks() > card_.share) paths_.groups = 2;
    paths_.ring = 6 - paths_.groups;
    paths_.launches_next = !paths_.backward || 2 * paths_.blocks() <= card_.share;
  }

  Paths& paths() { return paths_; }
  void launch() const { launch_paths(card_, paths_); }

  std::int8_t map(const at::Tensor& tensor, int rows) {
    paths_.maps.at(maps_) = map_of(tensor, rows);
    return maps_++;
  }

  // For the whole layer, and without a result.
  Paths::Segment segment_of(const Product& product) {
    return {.bias = to_int(product.weights[0][-1].storage_offset()),
            .scale = product.scale,
            .columns = static_cast<std::int16_t>(product.result.size(2)),
            .depth_slabs = slabs_of(product.source()),
            .weights = map(product.weights.slice(1, 0, -1), kSlab),
            .result = -1};
  }

 private:
  Card card_;
  Paths paths_;
  std::int8_t maps_ = 0;
};

}  // namespace

bool fits_paths(const Network& network) {
  const std::span stages(network.stages());
  const auto layers = std::ranges::distance(std::views::join(stages));
  const auto fits = [&](const PlacedLayer& layer) {
    const bool feeds_heads = &layer == stages[stages.size() - 2].data();
    return layer.inputs <= Paths::kMaxWidth && (feeds_heads || layer.outputs <= Paths::kMaxWidth);
  };
  return stages.size() >= 2 && stages.size() <= Paths::kMaxSegments &&
         stages.back().size() <= Paths::kMaxHeads &&
         layers == std::ssize(stages) - 1 + std::ssize(stages.back()) &&
         layers <= WeightGradients::kMaxLayers &&
         std::ranges::all_of(std::views::join(stages), fits);
}

void forward_by_paths(const ProductChain& chain, std::span<const at::Tensor> inputs,
                      Precision precision) {
  const std::vector<Product>& heads = chain.stages.back();
  const Product& first = chain.stages.front().front();
  Planner planner(chain, heads, precision);
  Paths& paths = planner.paths();
  paths.has_fp16_output = heads.front().result.scalar_type() == at::kHalf;
  paths.all_weights = first.weights.storage().data();
  paths.pass_weights = to_int(first.weights.stride(0));
  paths.input_width = to_int(inputs.front().size(1));
  std::ranges::transform(inputs, paths.inputs.begin(),
                         [](const at::Tensor& input) { return input.data_ptr<float>(); });
  planner.map(first.x, kWarpRows);

  const int last = paths.segment_count - 1;
  for (int index = 0; index < last; ++index) {
    const Product& product = chain.stages[index].front();
    const Paths::Segment whole = planner.segment_of(product);
    for (int head = 0; head < paths.heads; ++head) {
      Paths::Segment& segment = paths.segments.at(head).at(index) = whole;
      if (index + 1 == last) {
        const at::Tensor& own = heads[head].x;
        segment.first_column = to_int(own.storage_offset());
        segment.bias += segment.first_column;
        segment.columns = static_cast<std::int16_t>(own.size(2));
        segment.result = planner.map(own, kWarpRows);
      } else if (head == paths.heads - 1 - (index % paths.heads)) {
        segment.result = planner.map(product.result, kWarpRows);
      }
    }
  }
  for (int head = 0; head < paths.heads; ++head) {
    Paths::Segment& segment = paths.segments.at(head).at(last) = planner.segment_of(heads[head]);
    segment.result = planner.map(heads[head].result, kWarpRows);
  }
  planner.launch();
}

void backward_by_paths(const ProductChain& chain, Precision precision) {
  const std::vector<Product>& heads = chain.stages.front();
  Planner planner(chain, heads, precision);
  Paths& paths = planner.paths();
  planner.map(whole_of(heads.front().dy), kSlab);

  const std::int8_t gate = planner.map(whole_of(heads.front().x), kSlab);
  for (int head = 0; head < paths.heads; ++head) {
    paths.first_inputs.at(head) = to_int(heads[head].dy.storage_offset());
    Paths::Segment& segment = paths.segments.at(head).front() = planner.segment_of(heads[head]);
    segment.first_gate = to_int(heads[head].x.storage_offset());
    segment.gate = gate;
    segment.result = planner.map(heads[head].result, kWarpRows);
  }
  for (int index = 1; index < paths.segment_count; ++index) {
    const Product& product = chain.stages[index].front();
    Paths::Segment whole = planner.segment_of(product);
    whole.gate = planner.map(product.x, kSlab);
    whole.result = planner.map(product.result, kWarpRows);
    for (int head = 0; head < paths.heads; ++head) {
      Paths::Segment& segment = paths.segments.at(head).at(index) = whole;
      segment.part = static_cast<std::int8_t>(head);
      if (index > 1) continue;
      segment.first_depth = to_int(heads[head].x.storage_offset());
      segment.depth_slabs = slabs_of(heads[head].x);
    }
  }
  planner.launch();
}

}  // namespace ml::cuda
