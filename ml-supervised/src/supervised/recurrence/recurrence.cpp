// With G the running sum of g within a chunk, D_ij = exp(G_i - G_j) for i >= j and 0 elsewhere,
// E = diag(exp G), B = diag(beta) and `o` elementwise:
//
//   T = (I + strict_lower(B (K K^T o D)))^-1        N = T B V - T B E K S
//   O = E Q S + (Q K^T o D) N                       S <- exp(G_last) S + (diag(D_last) K)^T N
//
// Mamba-2 is the second line alone, with N = V.
#include <ml/supervised/recurrence.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/device.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>

#include "supervised/recurrence/step.hpp"

namespace ml::supervised {
namespace {

// `rank` is that of g.
Status check(const char* operation, const Recurrence& in, const at::Tensor& state, int rank) {
  if (!state.defined() || state.dim() != 3 || state.numel() == 0 || !in.g.defined() ||
      in.g.dim() != rank || in.g.size(0) != state.size(0) || in.g.numel() == 0) {
    return error(ErrorKind::kShape, operation, ": the state must be [heads, K, V] and g ",
                 rank == 1 ? "[heads]" : "[heads, steps]", ", and neither may be empty");
  }
  if (state.size(1) > kMaxKeyWidth) {
    return error(ErrorKind::kShape, operation, ": K is ", state.size(1), ", and the limit is ",
                 kMaxKeyWidth, "; use more heads with narrower keys");
  }
  const auto fits = [&](const char* name, const at::Tensor& tensor, std::int64_t width) {
    std::vector<std::int64_t> shape = in.g.sizes().vec();
    if (width > 0) shape.push_back(width);
    if (tensor.defined() && tensor.sizes() == shape && tensor.dtype() == state.dtype() &&
        tensor.device() == state.device()) {
      return ok();
    }
    return error(ErrorKind::kShape, operation, ": ", name, " must be ", at::IntArrayRef(shape),
                 ", with the state's type and device");
  };
  ML_RETURN_IF_ERROR(fits("q", in.q, state.size(1)));
  ML_RETURN_IF_ERROR(fits("k", in.k, state.size(1)));
  ML_RETURN_IF_ERROR(fits("v", in.v, state.size(2)));
  ML_RETURN_IF_ERROR(fits("g", in.g, 0));
  return in.beta.defined() ? fits("beta", in.beta, 0) : ok();
}

// [heads, steps, width] as [heads, chunks, chunk, width]. A step of zeros changes no state.
at::Tensor in_chunks(const at::Tensor& x, std::int64_t chunk) {
  const std::int64_t missing = round_up(x.size(1), chunk) - x.size(1);
  const at::Tensor whole = missing == 0 ? x : at::constant_pad_nd(x, {0, 0, 0, missing});
  return whole.reshape({x.size(0), -1, chunk, x.size(2)});
}

// D, from g as a column. Each entry has a sum of its own: after one strong decay, the difference of
// two running sums would have lost its digits.
at::Tensor decay_matrix(const at::Tensor& g) {
  return g.expand({-1, -1, -1, g.size(2)}).tril(-1).cumsum(2).exp().tril();
}

// (I + lower)^-1 for a strictly lower triangle, by joining inverted diagonal blocks in pairs. That
// is forward substitution, in a logarithmic number of products. A power series would take as few,
// but cancels badly where keys repeat.
at::Tensor unit_inverse(const at::Tensor& lower) {
  const at::Tensor fixed = lower.detach();
  const at::Tensor index = at::arange(lower.size(-1), lower.options().dtype(at::kInt));
  const at::Tensor apart = index.unsqueeze(1).bitwise_xor(index);
  at::Tensor inverse = apart.eq(0).to(lower.dtype()) - fixed * apart.eq(1);
  for (std::int64_t block = 2; block < lower.size(-1); block *= 2) {
    const at::Tensor joining = fixed * (apart.ge(block) & apart.lt(2 * block));
    inverse = inverse - inverse.matmul(joining).matmul(inverse);
  }
  if (!lower.requires_grad()) return inverse;
  return inverse - inverse.matmul(lower - fixed).matmul(inverse);  // adds 0, and the derivative
}

ScanResult scan(const Recurrence& in, at::Tensor state, std::int64_t chunk) {
  const at::Tensor q = in_chunks(in.q, chunk);
  const at::Tensor k = in_chunks(in.k, chunk);
  const at::Tensor g = in_chunks(in.g.unsqueeze(2), chunk);
  const at::Tensor decay = decay_matrix(g);
  const at::Tensor carried = g.cumsum(2).exp();

  at::Tensor written = in_chunks(in.v, chunk);
  std::vector<at::Tensor> erasing;
  if (in.beta.defined()) {
    const at::Tensor beta = in_chunks(in.beta.unsqueeze(2), chunk);
    const at::Tensor mixing = unit_inverse((beta * k.matmul(k.mT()) * decay).tril(-1)) * beta.mT();
    written = mixing.matmul(written);
    erasing = mixing.matmul(carried * k).unbind(1);
  }

  const std::vector<at::Tensor> late_keys = (k * decay.select(2, -1).unsqueeze(3)).mT().unbind(1);
  const std::vector<at::Tensor> kept = carried.narrow(2, chunk - 1, 1).unbind(1);
  std::vector<at::Tensor> news = written.unbind(1);
  std::vector<at::Tensor> states(news.size());
  for (std::size_t at = 0; at < news.size(); ++at) {
    states[at] = state;
    if (!erasing.empty()) news[at] = news[at] - erasing[at].bmm(state);
    state = (kept[at] * state) + late_keys[at].bmm(news[at]);
  }
  const at::Tensor output = (carried * q).matmul(at::stack(states, 1)) +
                            (q.matmul(k.mT()) * decay).matmul(at::stack(news, 1));
  return {output.flatten(1, 2).narrow(1, 0, in.g.size(1)), state};
}

Status check_kernel_input(const char* operation, const Recurrence& in, const at::Tensor& state,
                          const at::Tensor& output) {
  const auto is_plain = [&state](const at::Tensor* tensor) {
    return !tensor->defined() || (tensor->scalar_type() == at::kFloat && tensor->is_contiguous() &&
                                  tensor->device() == state.device());
  };
  const std::array all = {&in.q, &in.k, &in.v, &in.g, &in.beta, &state, &output};
  if (!output.defined() || output.sizes() != in.v.sizes() || !std::ranges::all_of(all, is_plain)) {
    return error(ErrorKind::kShape, operation,
                 ": all tensors must be contiguous fp32 on one device,",
                 " and the output shaped like v");
  }
  if (state.size(0) * state.size(2) > std::numeric_limits<int>::max() / 2 ||
      state.size(2) > std::numeric_limits<int>::max() / (2 * kMaxKeyWidth)) {
    return error(ErrorKind::kShape, operation, ": a state of ", state.sizes(), " is too large");
  }
  return ok();
}

void run_step(const StepArguments& step, int heads, Device device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda_step(cuda::current_stream(device), heads, step);
  }
  constexpr int kNumbersForThread = 1 << 16;
  const int grain = ceil_div(kNumbersForThread, step.keys * step.values);
  cpu::parallel_for(heads, grain, [&step](int begin, int end) {
    float* scratch = cpu::scratch(step.values);
    for (int head = begin; head < end; ++head) simd_step(step, head, scratch);
  });
}

// The inputs and the output hold one step of all heads after another.
void run_steps(const Recurrence& in, const at::Tensor& state, const at::Tensor& output) {
  const std::int64_t heads = state.size(0);
  StepArguments step{.q = in.q.const_data_ptr<float>(),
                     .k = in.k.const_data_ptr<float>(),
                     .v = in.v.const_data_ptr<float>(),
                     .g = in.g.const_data_ptr<float>(),
                     .beta = in.beta.defined() ? in.beta.const_data_ptr<float>() : nullptr,
                     .state = state.data_ptr<float>(),
                     .output = output.data_ptr<float>(),
                     .keys = static_cast<int>(state.size(1)),
                     .values = static_cast<int>(state.size(2))};
  for (std::int64_t left = in.g.numel() / heads; left > 0; --left) {
    run_step(step, static_cast<int>(heads), state.device());
    step.q += heads * step.keys;
    step.k += heads * step.keys;
    step.v += heads * step.values;
    step.g += heads;
    if (step.beta != nullptr) step.beta += heads;
    step.output += heads * step.values;
  }
}

}  // namespace

Result<ScanResult> scan_chunks(const Recurrence& inputs, const at::Tensor& state, int chunk) {
  ML_RETURN_IF_ERROR(check("scan_chunks", inputs, state, 2));
  if (chunk < 1) return error(ErrorKind::kShape, "scan_chunks: a chunk needs at least one step");
  return guarded([&]() -> Result<ScanResult> {
    return scan(inputs, state, std::min<std::int64_t>(chunk, inputs.g.size(1)));
  });
}

Status scan_step(const Recurrence& inputs, const at::Tensor& state, const at::Tensor& output) {
  ML_RETURN_IF_ERROR(check("scan_step", inputs, state, 1));
  ML_RETURN_IF_ERROR(check_kernel_input("scan_step", inputs, state, output));
  return guarded([&] {
    run_steps(inputs, state, output);
    return ok();
  });
}

Result<at::Tensor> scan_steps(const Recurrence& inputs, const at::Tensor& state) {
  ML_RETURN_IF_ERROR(check("scan_steps", inputs, state, 2));
  return guarded([&]() -> Result<at::Tensor> {
    const Recurrence by_step =
        inputs.mapped([](const at::Tensor& x) { return x.transpose(0, 1).contiguous(); });
    const at::Tensor output = at::empty_like(by_step.v, at::MemoryFormat::Contiguous);
    ML_RETURN_IF_ERROR(check_kernel_input("scan_steps", by_step, state, output));
    run_steps(by_step, state, output);
    return output.transpose(0, 1);
  });
}

}  // namespace ml::supervised
