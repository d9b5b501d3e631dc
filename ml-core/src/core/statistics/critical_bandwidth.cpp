#include <algorithm>
#include <cmath>
#include <span>

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/statistics/modes.hpp>
#include <ml/core/tensor/ops.hpp>

#include "base/statistics/modes/host.hpp"
#include "core/statistics/kernels.hpp"

namespace ml {
namespace {

using modes::Rows;
using modes::Solution;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

Rows rows_of(const at::Tensor& samples, const at::Tensor& lengths) {
  return {samples.data_ptr<double>(), lengths.const_data_ptr<std::int64_t>(),
          static_cast<int>(samples.size(0)), static_cast<int>(samples.size(1))};
}

Solution solve_on_cpu(const Rows& rows, int row, const ModeOptions& options) {
  if (!rows.fits(row)) return {NAN, BandwidthFlag::kBadLength};
  const auto sorted = modes::sorted_copy(std::span(rows.row(row), rows.lengths[row]));
  if (!sorted.ok()) return {NAN, BandwidthFlag::kNotFinite};
  return modes::solve_sorted(*sorted, options);
}

void solve(const at::Tensor& samples, const at::Tensor& lengths, const ModeOptions& options,
           Solution* solutions) {
  if constexpr (kBuiltWithCuda) {
    if (samples.is_cuda()) {
      // Padding sorts to the end. So does a NaN, which then leaves padding within the length.
      const at::Tensor is_padding =
          at::arange(samples.size(1), lengths.options()).ge(lengths.unsqueeze(1));
      const at::Tensor sorted = std::get<0>(samples.masked_fill(is_padding, HUGE_VAL).sort(1));
      return modes::solve_on_cuda(cuda::current_stream(samples.device()), rows_of(sorted, lengths),
                                  options, solutions);
    }
  }
  const Rows rows = rows_of(samples, lengths);
  cpu::parallel_for(rows.batch, 1, [&](int begin, int end) {
    for (int row = begin; row < end; ++row) solutions[row] = solve_on_cpu(rows, row, options);
  });
}

// On dense fp64 samples and int64 lengths.
struct CriticalBandwidthFunction : torch::autograd::Function<CriticalBandwidthFunction> {
  static variable_list forward(AutogradContext* context, const at::Tensor& samples,
                               const at::Tensor& lengths, ModeOptions options) {
    const int batch = static_cast<int>(samples.size(0));
    const at::Tensor solutions = allocate_structs<Solution>(batch, samples.device());
    solve(samples, lengths, options, structs_in<Solution>(solutions));
    const at::Tensor values = at::empty({batch}, samples.options());
    const at::Tensor flags = at::empty({batch}, samples.options().dtype(at::kByte));
    launch(samples.device(), batch,
           modes::Unpack{structs_in<Solution>(solutions), values.data_ptr<double>(),
                         flags.data_ptr<std::uint8_t>()});
    context->save_for_backward({samples, lengths, solutions});
    context->mark_non_differentiable({flags});
    return {values, flags};
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    TORCH_CHECK(!at::GradMode::is_enabled(),
                "critical_bandwidth has no second derivative; leave create_graph off");
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& samples = saved[0];
    const at::Tensor of_values = upstream[0].contiguous();
    const at::Tensor gradient = at::empty_like(samples);
    launch(samples.device(), static_cast<int>(samples.numel()),
           modes::Backward{rows_of(samples, saved[1]), structs_in<Solution>(saved[2]),
                           of_values.const_data_ptr<double>(), gradient.data_ptr<double>()});
    return {gradient, {}, {}};
  }
};

Status check_shapes(const at::Tensor& samples, const at::Tensor& lengths) {
  if (!samples.defined() || samples.dim() < 1 || samples.dim() > 2 ||
      (samples.scalar_type() != at::kFloat && samples.scalar_type() != at::kDouble) ||
      (!samples.is_cpu() && !(kBuiltWithCuda && samples.is_cuda()))) {
    return error(ErrorKind::kShape,
                 "critical_bandwidth takes samples as [batch, width] or [width], in fp32 or fp64, "
                 "on a device that this build supports");
  }
  const std::int64_t batch = samples.dim() == 2 ? samples.size(0) : 1;
  if (std::max({samples.numel(), batch, samples.size(-1)}) > modes::kMaxValues) {
    return error(ErrorKind::kShape, "critical_bandwidth takes ", modes::kMaxValues,
                 " values at once, not ", samples.sizes(), "; split the batch");
  }
  if (lengths.defined() &&
      (lengths.numel() != batch || !at::isIntegralType(lengths.scalar_type(), false))) {
    return error(ErrorKind::kShape, "critical_bandwidth needs one integer length for each of its ",
                 batch, " samples, not ", lengths.sizes(), " of ", lengths.scalar_type());
  }
  return ok();
}

}  // namespace

Status CriticalBandwidths::check() const {
  const at::Tensor on_host = flags.cpu();
  for (std::int64_t row = 0; row < on_host.numel(); ++row) {
    const auto flag = static_cast<BandwidthFlag>(on_host.const_data_ptr<std::uint8_t>()[row]);
    const Status status = modes::status_of(flag);
    if (!status.ok()) return with_context(status, concat("critical_bandwidth, sample ", row));
  }
  return ok();
}

Result<CriticalBandwidths> critical_bandwidth(const at::Tensor& samples, const ModeOptions& options,
                                              const at::Tensor& lengths) {
  ML_RETURN_IF_ERROR(modes::check(options));
  ML_RETURN_IF_ERROR(check_shapes(samples, lengths));
  return guarded([&]() -> Result<CriticalBandwidths> {
    const c10::DeviceGuard on_its_device(samples.device());
    const at::Tensor rows = at::atleast_2d(samples).to(at::kDouble).contiguous();
    const auto as_long = rows.options().dtype(at::kLong);
    const at::Tensor ends = lengths.defined()
                                ? lengths.flatten().to(as_long, /*non_blocking=*/rows.is_cuda())
                                : at::full({rows.size(0)}, rows.size(1), as_long);
    // GCC 14 wrongly finds a copy out of bounds where apply() reserves a std::vector<bool>.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
    const variable_list found = CriticalBandwidthFunction::apply(rows, ends.contiguous(), options);
#pragma GCC diagnostic pop
    const at::IntArrayRef shape = samples.sizes().slice(0, samples.dim() - 1);
    CriticalBandwidths result{found[0].to(samples.scalar_type()).view(shape), found[1].view(shape)};
    if (samples.is_cpu()) ML_RETURN_IF_ERROR(result.check());
    return result;
  });
}

}  // namespace ml
