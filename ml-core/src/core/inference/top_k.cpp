#include <ml/core/inference/top_k.hpp>

#include <algorithm>
#include <limits>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>

#include "core/inference/top_k.hpp"

namespace ml {
namespace {

// A rising sort puts NaN last. A GPU sorts bits, so -0 and negative NaNs are first made positive.
at::Tensor by_sorting(const at::Tensor& values, int k) {
  const auto [sorted, order] = (values.neg() + 0.0F)
                                   .nan_to_num(NAN, INFINITY, -INFINITY)
                                   .sort(/*stable=*/true, /*dim=*/1, /*descending=*/false);
  const at::Tensor first = order.masked_fill(sorted.isnan(), -1).slice(1, 0, k).to(at::kInt);
  return at::constant_pad_nd(first, {0, k - first.size(1)}, -1).contiguous();
}

at::Tensor by_runs(const at::Tensor& values, int k) {
  constexpr int kEnoughRuns = 512;  // shorter runs leave less to read again, and more to rank
  const auto rows = static_cast<int>(values.size(0));
  const auto n = static_cast<int>(values.size(1));
  const auto length =
      std::clamp<int>(std::bit_ceil<unsigned>(ceil_div(n, kEnoughRuns)), 4, ranking::kLongestRun);
  const int count = ceil_div(n, length);
  const at::Tensor maxima = at::empty({rows, count}, values.options());
  at::Tensor indices = at::empty({rows, k}, values.options().dtype(at::kInt));
  const ranking::Runs runs{values.data_ptr<float>(),
                           maxima.data_ptr<float>(),
                           n,
                           length,
                           std::countr_zero<unsigned>(length),
                           count};
  const ranking::FindMaxima find{
      runs, n % 4 == 0 && reinterpret_cast<std::uintptr_t>(runs.values) % sizeof(Quad<float>) == 0};
  launch(values.device(), rows * find.items_in_row(), find);
  launch(values.device(), rows, ranking::Select{runs, k, indices.data_ptr<int>()});
  return indices;
}

}  // namespace

Result<at::Tensor> top_k(const at::Tensor& values, int k) {
  if (!values.defined() || values.dim() != 2 || values.scalar_type() != at::kFloat || k < 1 ||
      values.numel() > std::numeric_limits<int>::max()) {
    return error(ErrorKind::kShape,
                 "top_k takes a matrix of under 2^31 fp32 values, and a k of at least 1");
  }
  return guarded([&]() -> Result<at::Tensor> {
    const bool fits = k <= ranking::kMaxK && values.numel() > 0 &&
                      values.size(1) <= ranking::kMaxRuns * ranking::kLongestRun;
    return fits ? by_runs(values.contiguous(), k) : by_sorting(values, k);
  });
}

}  // namespace ml
