#include "supervised/models/tft_layers.hpp"

#include <ATen/ATen.h>

namespace ml::supervised {

namespace {

DenseOptions keeping_variance(int groups) {
  return {.gain = kUnitGain,
          .groups = groups,
          .bias_starts_at_zero = true,
          .has_rows_last = groups > 0};
}

// On a CPU, ATen's own takes a third of the model's time, for digits near 0 that do not matter.
at::Tensor elu_of(const at::Tensor& x) {
  return x.is_cpu() ? at::maximum(x, x.clamp_max(0).exp_() - 1) : at::elu(x);
}

// The two parts add up to the input, forget, candidate and output gates.
Lstm::Cell lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                     const at::Tensor& c) {
  if (c.is_cuda()) {  // in one launch
    const auto [next_h, next_c, workspace] = at::_thnn_fused_lstm_cell(from_input, from_state, c);
    return {next_c, next_h};
  }
  const auto ifgo = (from_input + from_state).chunk(4, -1);
  const at::Tensor next_c = at::addcmul(ifgo[1].sigmoid() * c, ifgo[0].sigmoid(), ifgo[2].tanh());
  return {next_c, ifgo[3].sigmoid() * next_c.tanh()};
}

}  // namespace

GatedSkip::GatedSkip(Blueprint& make, const std::string& name, int inputs, int outputs,
                     float dropout, int groups, double gain)
    : drop_(make, dropout),
      gate_(make, name + ".gate", inputs, 2 * outputs, keeping_variance(groups)),
      norm_(make, name + ".norm", groups > 0 ? NormKind::kLayerRowsLast : NormKind::kLayer, outputs,
            groups, gain),
      features_(groups > 0 ? 1 : -1) {}

at::Tensor GatedSkip::operator()(const at::Tensor& x, const at::Tensor& skip,
                                 const Pass& pass) const {
  return norm_(skip + at::glu(gate_(drop_(x, pass), pass), features_), pass);
}

GatedResidual::GatedResidual(Blueprint& make, const std::string& name, Form form, float dropout)
    : first_(make, name + ".first", form.inputs, form.hidden, keeping_variance(form.groups)),
      second_(make, name + ".second", form.hidden, form.hidden, keeping_variance(form.groups)),
      gate_(make, name, form.hidden, form.outputs, dropout, form.groups, form.gain) {
  if (form.has_context) {
    context_.emplace(make, name + ".context", form.hidden, form.hidden, kNoBias);
  }
  if (form.inputs != form.outputs) {
    skip_.emplace(make, name + ".skip", form.inputs, form.outputs);
  }
}

at::Tensor GatedResidual::operator()(const at::Tensor& x, const Pass& pass,
                                     const at::Tensor& context) const {
  at::Tensor hidden = first_(x, pass);
  if (context_) hidden = hidden + (*context_)(context, pass);
  return gate_(second_(elu_of(hidden), pass), skip_ ? (*skip_)(x, pass) : x, pass);
}

Lstm::Lstm(Blueprint& make, const std::string& name, int width)
    : input_(make, name + ".input", width, 4 * width, kUnitGainNoBias),
      recurrent_(make, name + ".recurrent", width, 4 * width, kUnitGainNoBias),
      bias_(make.parameter(
          name + ".bias", {4 * std::int64_t{width}}, [width](const at::Tensor& unit) {
            const at::Tensor bias = at::zeros_like(unit);
            bias.narrow(0, width, width).fill_(1);  // so that the cell starts by remembering
            return bias;
          })) {}

at::Tensor Lstm::operator()(const at::Tensor& x, Cell& cell, const Pass& pass) const {
  std::vector<at::Tensor> outputs = (input_(x, pass) + bias_).unbind(1);
  for (at::Tensor& step : outputs) {
    cell = lstm_step(step, recurrent_(cell.h, pass), cell.c);
    step = cell.h;
  }
  return at::stack(outputs, 1);
}

}  // namespace ml::supervised
