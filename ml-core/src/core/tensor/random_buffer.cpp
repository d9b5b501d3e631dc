#include <ml/core/tensor/detail/random_buffer.hpp>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/state.hpp>

#include "core/tensor/kernels.hpp"

namespace ml {

RandomBuffer::RandomBuffer(at::IntArrayRef shape, Distribution distribution, Random random,
                           Device device)
    : distribution_(distribution),
      random_(random),
      values_(make_buffer(shape, at::kFloat, device)),
      counts_(make_buffer(shape, at::kLong, device)) {}

void RandomBuffer::redraw() {
  launch(values_.device(), static_cast<int>(values_.numel()),
         Redraw{random_, distribution_ == Distribution::kUniform, counts_.data_ptr<std::int64_t>(),
                values_.data_ptr<float>()});
}

void RandomBuffer::declare(State& state) const {
  state.add("values", values_);
  state.add("counts", counts_);
}

}  // namespace ml
