// Liu et al., 2024: KAN: Kolmogorov-Arnold Networks. Each edge is a function of its own: a weight
// times SiLU, plus a cubic B-spline.
#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/models/spline.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {
namespace {

constexpr std::size_t kMaxLayers = 8;
constexpr double kGridEnd = 3;  // inputs are standardised

Layer edges(Blueprint& make, std::int64_t inputs, std::int64_t outputs, int grid, double gain) {
  const Dense base(make, "base", inputs, outputs, {.bias = false, .gain = gain});
  const Dense spline(make, "spline", inputs * (grid + 3), outputs, {.bias = false, .gain = 0.1});
  make.count_activations(6.0 * static_cast<double>(inputs) * (grid + 3));
  return [=](const at::Tensor& x, const Pass& pass) {
    return base(at::silu(x), pass) + spline(cubic_basis(x, kGridEnd, grid).flatten(-2), pass);
  };
}

}  // namespace

void declare(const ModelKeys& keys, Kan& model) {
  keys.add("hidden", model.hidden, "The widths of the hidden layers.").between(1, kMaxWidth);
  keys.add("grid", model.grid, "The intervals of each spline, between -3 and 3.").between(1, 64);
}

Status build(Blueprint& make, const Kan& model) {
  if (model.hidden.size() > kMaxLayers) {
    return error(ErrorKind::kConfiguration, "kan.hidden takes at most ", kMaxLayers,
                 " widths, not ", model.hidden.size());
  }
  const int columns = add_columns(make);
  int width = make.shape.lookback;
  for (const int hidden : model.hidden) {
    make.add(edges(make, width, hidden, model.grid, 1));
    width = hidden;
  }
  const int outputs = make.shape.horizon * step_outputs(make.shape);
  const Layer last = edges(make, width, outputs, model.grid, kHead.gain);
  make.add([=, shape = make.shape](const at::Tensor& x, const Pass& pass) {
    return as_forecasts(last(x, pass), columns, shape);
  });
  return ok();
}

}  // namespace ml::supervised
