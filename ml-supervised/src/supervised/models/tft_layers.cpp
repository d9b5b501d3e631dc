#include "supervised/models/tft_layers.hpp"

#include <ATen/ATen.h>

namespace ml::supervised {

namespace {

DenseOptions keeping_variance(int groups) {
  return {.gain = kUnitGain, .groups = groups, .bias_starts_at_zero = true};
}

}  // namespace

GatedSkip::GatedSkip(Blueprint& make, const std::string& name, int inputs, int outputs,
                     float dropout, int groups, double gain)
    : drop_(make, dropout),
      gate_(make, name + ".gate", inputs, 2 * outputs, keeping_variance(groups)),
      norm_(make, name + ".norm", NormKind::kLayer, outputs, groups, gain) {}

at::Tensor GatedSkip::operator()(const at::Tensor& x, const at::Tensor& skip,
                                 const Pass& pass) const {
  return norm_(skip + at::glu(gate_(drop_(x, pass), pass)), pass);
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
  return gate_(second_(at::elu(hidden), pass), skip_ ? (*skip_)(x, pass) : x, pass);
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
    const auto ifgo = (step + recurrent_(cell.h, pass)).chunk(4, -1);
    cell.c = at::addcmul(ifgo[1].sigmoid() * cell.c, ifgo[0].sigmoid(), ifgo[2].tanh());
    step = cell.h = ifgo[3].sigmoid() * cell.c.tanh();
  }
  return at::stack(outputs, 1);
}

}  // namespace ml::supervised
