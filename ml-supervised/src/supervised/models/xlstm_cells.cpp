#include "supervised/models/xlstm_cells.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

namespace ml::supervised {
namespace {

constexpr double kMinDivisor = 1e-20;

}  // namespace

MatrixCell::MatrixCell(Blueprint& make, int heads, int width)
    : memory_(make, heads, width, width + 1), stabilizer_(make.slot({1, heads})) {}

// With m known beforehand this is Mamba-2's recurrence, and n is one more column of the state.
at::Tensor MatrixCell::operator()(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                                  const at::Tensor& input_gate, const at::Tensor& forget_gate,
                                  const Pass& pass) const {
  const at::Tensor log_forget = at::log_sigmoid(forget_gate);
  const at::Tensor first = stabilizer_.read(q, pass);
  const at::Tensor forgotten = log_forget.detach().cumsum(1);
  const at::Tensor m =
      forgotten + at::maximum(first, std::get<0>((input_gate.detach() - forgotten).cummax(1)));
  const at::Tensor m_before = at::cat({first, m}, 1).narrow(1, 0, m.size(1));
  stabilizer_.write(m.narrow(1, m.size(1) - 1, 1), pass);

  const at::Tensor written =
      at::constant_pad_nd(v, {0, 1}, 1) * (input_gate - m).exp().unsqueeze(3);
  const auto read = memory_({.q = q, .k = k, .v = written, .g = log_forget + (m_before - m)}, pass)
                        .split_with_sizes({v.size(3), 1}, 3);
  return read[0] / at::maximum(read[1].abs(), (-m).exp().clamp_min(kMinDivisor).unsqueeze(3));
}

ScalarCell::ScalarCell(Blueprint& make, int heads, int width)
    : recurrent_(make, "recurrent", width, 4 * width, {.bias = false, .groups = heads}),
      state_(make.slot({4, heads, width})) {}

at::Tensor ScalarCell::operator()(const at::Tensor& gates, const Pass& pass) const {
  if (steps_on_host(gates, pass)) return on_host(gates, pass);
  const std::vector<at::Tensor> first = state_.read(gates, pass).unbind(1);
  at::Tensor c = first[0];
  at::Tensor n = first[1];
  at::Tensor m = first[2];
  at::Tensor h = first[3];
  std::vector<at::Tensor> outputs = gates.unbind(1);
  for (at::Tensor& step : outputs) {
    const auto ifzo = (step + recurrent_(h, pass)).chunk(4, -1);
    const at::Tensor kept = m + at::log_sigmoid(ifzo[1]);
    m = at::maximum(kept.detach(), ifzo[0].detach());
    const at::Tensor input = (ifzo[0] - m).exp();
    const at::Tensor forget = (kept - m).exp();
    c = at::addcmul(forget * c, input, ifzo[2].tanh());
    n = at::addcmul(input, forget, n);
    step = h = ifzo[3].sigmoid() * c / n.clamp_min(kMinDivisor);
  }
  if (pass.memory != nullptr) state_.write(at::stack({c, n, m, h}, 1), pass);
  return at::stack(outputs, 1);
}

at::Tensor ScalarCell::on_host(const at::Tensor& gates, const Pass& pass) const {
  const at::Tensor state = state_.read(gates, pass).clone(at::MemoryFormat::Contiguous);
  const at::Tensor sums = gates.clone(at::MemoryFormat::Contiguous);
  const std::int64_t width = state.size(3);
  const std::int64_t units = state.size(2) * width;
  const at::Tensor outputs =
      at::empty({gates.size(0), gates.size(1), state.size(2), width}, gates.options());
  auto* ifzo = sums.data_ptr<float>();
  auto* output = outputs.data_ptr<float>();
  for (std::int64_t series = 0; series < gates.size(0); ++series) {
    float* const c = state.data_ptr<float>() + (4 * series * units);
    float* const n = c + units;
    float* const m = n + units;
    float* const h = m + units;
    for (std::int64_t token = 0; token < gates.size(1); ++token) {
      recurrent_.add_to(h, ifzo);
      for (std::int64_t unit = 0; unit < units; ifzo += 3 * width) {
        for (const std::int64_t end = unit + width; unit < end; ++unit, ++ifzo) {
          const float f = ifzo[width];
          const float kept = m[unit] + std::min(f, 0.0F) - std::log(1 + std::exp(-std::abs(f)));
          m[unit] = std::max(kept, ifzo[0]);
          const float input = std::exp(ifzo[0] - m[unit]);
          const float forget = std::exp(kept - m[unit]);
          c[unit] = (forget * c[unit]) + (input * host_tanh(ifzo[2 * width]));
          n[unit] = (forget * n[unit]) + input;
          *output++ = h[unit] = host_sigmoid(ifzo[3 * width]) * c[unit] /
                                std::max(n[unit], static_cast<float>(kMinDivisor));
        }
      }
    }
  }
  state_.write(state, pass);
  return outputs;
}

}  // namespace ml::supervised
