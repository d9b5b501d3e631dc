// Zeng et al., 2023: Are Transformers Effective for Time Series Forecasting?
#include <ATen/ATen.h>

#include "supervised/models/common.hpp"

namespace ml::supervised {
namespace {

// Centred, over a window whose ends are repeated.
at::Tensor moving_average(const at::Tensor& x, int kernel) {
  const auto end = [&](std::int64_t at) { return x.narrow(2, at, 1).expand({-1, -1, kernel / 2}); };
  const at::Tensor padded = at::cat({end(0), x, end(x.size(2) - 1)}, 2);
  return padded.unfold(2, kernel, 1).mean(-1);
}

}  // namespace

void declare(const ModelKeys& keys, DLinear& model) {
  keys.add("kernel", model.kernel, "The odd length of the moving average that gives the trend.")
      .between(3, 1001);
}

// One map of the trend and the rest side by side is the sum of a map for each.
Status build(Blueprint& make, const DLinear& model) {
  if (model.kernel % 2 == 0) {
    return error(ErrorKind::kConfiguration, "dlinear.kernel must be odd, not ", model.kernel);
  }
  const int columns = add_columns(make);
  make.count_activations(static_cast<double>(make.shape.lookback) * (4 + model.kernel));
  make.add([kernel = model.kernel](const at::Tensor& x, const Pass&) {
    const at::Tensor trend = moving_average(x, kernel);
    return at::cat({trend, x - trend}, 2);
  });
  add_column_head(make, columns, 2 * make.shape.lookback);
  return ok();
}

}  // namespace ml::supervised
