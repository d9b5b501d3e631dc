#include <ml/core/models/forecaster.hpp>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <ml/base/host_device.hpp>
#include <ml/core/device/detail/threads.hpp>
#include <ml/core/device/guarded.hpp>

namespace ml {
namespace {

// Many parts keep all threads busy to the end. But every part begins with a look-back of rows whose
// forecasts are dropped.
std::int64_t parts_for(const Forecaster& model, const at::Tensor& inputs, Span origins) {
  constexpr std::int64_t kPartsPerThread = 16;
  constexpr std::int64_t kLookbacksInPart = 32;
  const std::int64_t threads = at::get_num_threads();
  if (model.is_recurrent() || !inputs.is_cpu() || threads == 1) return 1;
  return std::clamp(origins.size() / (kLookbacksInPart * std::max(model.shape().lookback, 1)),
                    threads, kPartsPerThread * threads);
}

Status forecast_in_turn(const Forecaster& model, const at::Tensor& inputs, Span origins,
                        int rows_at_once, const at::Tensor& forecasts) {
  ForecastState memory = model.start(1);
  for (std::int64_t row = std::max<std::int64_t>(0, origins.begin - model.shape().lookback + 1);
       row < origins.end;) {
    const bool warms_up = row < origins.begin;
    const std::int64_t end = std::min(row + rows_at_once, warms_up ? origins.begin : origins.end);
    ML_ASSIGN_OR_RETURN(const at::Tensor made,
                        model.advance(inputs.slice(0, row, end).unsqueeze(0), memory));
    if (!warms_up) forecasts.narrow(0, row - origins.begin, end - row).copy_(made[0]);
    row = end;
  }
  return ok();
}

}  // namespace

int ForecastShape::outputs() const { return std::max(1, static_cast<int>(percentiles.size())); }

int ForecastShape::point() const {
  return static_cast<int>(std::ranges::lower_bound(percentiles, 50) - percentiles.begin());
}

Result<at::Tensor> forecast_rows(const Forecaster& model, const at::Tensor& inputs, Span origins,
                                 int rows_at_once) {
  if (inputs.dim() != 2 || origins.begin < 0 || origins.size() < 1 ||
      origins.end > inputs.size(0) || rows_at_once < 1) {
    return error(ErrorKind::kShape, "forecast_rows: cannot forecast at the rows ", origins.begin,
                 " to ", origins.end, " of ", inputs.sizes(), ", ", rows_at_once, " at a time");
  }
  return guarded([&]() -> Result<at::Tensor> {
    const ForecastShape& shape = model.shape();
    at::Tensor forecasts = at::empty(
        {origins.size(), shape.horizon, shape.targets, shape.outputs()}, inputs.options());
    const auto blocks = ceil_div<std::int64_t>(origins.size(), rows_at_once);
    const std::int64_t part_rows =
        rows_at_once * ceil_div(blocks, parts_for(model, inputs, origins));
    std::vector<Status> results(ceil_div(origins.size(), part_rows));
    on_each_thread(static_cast<int>(results.size()), [&](int part) {
      const std::int64_t first = origins.begin + (part * part_rows);
      const Span own{first, std::min(first + part_rows, origins.end)};
      results[part] = forecast_in_turn(model, inputs, own, rows_at_once,
                                       forecasts.narrow(0, first - origins.begin, own.size()));
    });
    for (const Status& result : results) ML_RETURN_IF_ERROR(result);
    return forecasts;
  });
}

}  // namespace ml
