#include "supervised/training/batches.hpp"

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>

#include "supervised/kernels.hpp"

namespace ml::supervised {
namespace {

at::Tensor rows_at(const at::Tensor& all, const at::Tensor& index) {
  return all.index_select(0, index.flatten()).unflatten(0, index.sizes());
}

// Their first rows.
at::Tensor unbroken_windows(const Series& series, const Plan& plan) {
  std::vector<std::int64_t> ends = series.breaks;
  ends.push_back(series.inputs.size(0));
  std::vector<at::Tensor> parts;
  std::int64_t begin = 0;
  for (const std::int64_t end : ends) {
    const std::int64_t count = std::max<std::int64_t>(plan.windows_in(end - begin), 0);
    parts.push_back(at::arange(begin, begin + count, at::kLong));
    begin = end;
  }
  return at::cat(parts);
}

}  // namespace

Batches::Batches(const Series& series, const Plan& plan, std::uint64_t seed, Device device)
    : inputs_(series.inputs.detach().to(device).contiguous()),
      labels_(series.targets.defined() ? series.targets.detach().to(device).contiguous() : inputs_),
      random_(seed, Stream::kShuffle),
      windows_(plan.windows_in(inputs_.size(0))),
      batch_(plan.batch),
      part_(plan.batch / plan.parts) {
  const auto indices = at::device(device).dtype(at::kLong);
  input_offsets_ = at::arange(plan.shape.lookback, indices);
  const at::Tensor origins = input_offsets_.slice(0, -plan.origins());
  label_offsets_ = origins.unsqueeze(1) + at::arange(1, plan.shape.horizon + 1, indices);
  if (series.breaks.empty()) return;
  first_rows_ = unbroken_windows(series, plan).to(device);
  windows_ = first_rows_.numel();
  TORCH_CHECK(windows_ > 0, "no instrument has the rows for one window; lower forecast.lookback");
}

Batch Batches::gather(const at::Tensor& parts_done) const {
  at::Tensor starts = at::empty({part_, 1}, input_offsets_.options());
  const at::Tensor weights = at::empty({part_}, inputs_.options());
  launch(inputs_.device(), part_,
         PickWindows{.permutation = {random_, static_cast<std::uint32_t>(windows_)},
                     .parts_done = parts_done.const_data_ptr<std::int64_t>(),
                     .windows = windows_,
                     .batch = batch_,
                     .part = part_,
                     .starts = starts.data_ptr<std::int64_t>(),
                     .weights = weights.data_ptr<float>()});
  if (first_rows_.defined()) starts = rows_at(first_rows_, starts);
  return {rows_at(inputs_, starts + input_offsets_),
          rows_at(labels_, starts.unsqueeze(2) + label_offsets_), weights};
}

}  // namespace ml::supervised
