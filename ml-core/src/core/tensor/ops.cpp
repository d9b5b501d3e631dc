#include <ml/core/tensor/ops.hpp>

#include <algorithm>
#include <array>
#include <limits>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>

#include "core/tensor/kernels.hpp"

namespace ml {
namespace {

// In the order of DType.
constexpr std::array kScalarTypes = {at::kFloat, at::kDouble, at::kInt,
                                     at::kLong,  at::kByte,   at::kChar};

DType dtype_of(const at::Tensor& tensor) {
  const auto* found = std::ranges::find(kScalarTypes, tensor.scalar_type());
  TORCH_CHECK(found != kScalarTypes.end(), "a checkpoint cannot hold ", tensor.scalar_type());
  return static_cast<DType>(found - kScalarTypes.begin());
}

}  // namespace

at::Tensor random_uniform(at::IntArrayRef shape, float low, float high, Random random,
                          std::uint64_t step) {
  at::Tensor drawn = at::empty(shape, at::kFloat);
  auto* values = drawn.data_ptr<float>();
  for (std::int64_t index = 0; index < drawn.numel(); ++index) {
    values[index] = low + ((high - low) * random.uniform(step, index));
  }
  return drawn;
}

at::Tensor masked_argmax(const at::Tensor& scores, const at::Tensor& mask) {
  // The floor keeps a legal score of minus infinity ahead of every illegal one.
  return scores.clamp_min(std::numeric_limits<float>::lowest())
      .masked_fill(mask.eq(0), -std::numeric_limits<float>::infinity())
      .argmax(-1);
}

at::Tensor masked_log_softmax(const at::Tensor& logits, const at::Tensor& mask) {
  return logits.masked_fill(mask.eq(0), -1e30).log_softmax(-1);
}

void standardize_rows(const at::Tensor& rows) {
  TORCH_CHECK(rows.dim() == 2 && rows.is_contiguous(), "standardize_rows: not a dense matrix");
  launch(rows.device(), static_cast<int>(rows.size(0)),
         Standardize{rows.data_ptr<float>(), static_cast<int>(rows.size(1))});
}

at::Tensor pick(const at::Tensor& values, const at::Tensor& index) {
  const at::Tensor chosen = at::arange(values.size(1), index.options()).eq(index.unsqueeze(1));
  return at::where(chosen.unsqueeze(2), values, 0).sum(1);
}

at::Tensor scale_gradient(const at::Tensor& x, double scale) {
  if (scale == 1 || !x.requires_grad()) return x;
  return x.detach() + (x - x.detach()) * scale;
}

at::Tensor floor_value(const at::Tensor& x, double floor) {
  return x.detach().clamp_min(floor) + (x - x.detach());
}

at::Tensor read_back(const at::Tensor& tensor) {
  synchronize(tensor.device());
  return tensor.cpu();
}

HostTensor to_host(const at::Tensor& tensor) {
  HostTensor copy;
  copy_to_host(tensor, copy);
  return copy;
}

void copy_to_host(const at::Tensor& tensor, HostTensor& copy) {
  copy.dtype = dtype_of(tensor);
  copy.shape = tensor.sizes().vec();
  copy.bytes.resize(tensor.nbytes());
  view_of(copy).copy_(tensor.detach());
}

at::Tensor view_of(const HostTensor& tensor) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): ATen has no tensor that is constant
  at::Tensor view = at::from_blob(const_cast<std::byte*>(tensor.bytes.data()), tensor.shape,
                                  kScalarTypes.at(static_cast<std::size_t>(tensor.dtype)));
  TORCH_CHECK(view.nbytes() == tensor.bytes.size(), "a tensor's shape does not match its bytes");
  return view;
}

}  // namespace ml
