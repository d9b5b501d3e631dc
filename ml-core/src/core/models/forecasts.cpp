#include <ml/core/models/detail/forecasts.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/host_device.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/memory.hpp>
#include <ml/core/tensor/ops.hpp>

namespace ml {
namespace {

Device device_of(const Forecaster& model) {
  const ForecastState state = model.start(1);
  return state.empty() ? Device(c10::kCPU) : state.front().device();
}

int rows_at_once(const Forecaster& model) {
  constexpr int kRecurrentBlock = 512;
  constexpr std::int64_t kNumbersAtOnce = 1 << 16;  // of windows, which keeps a block in the cache
  if (model.is_recurrent()) return kRecurrentBlock;
  const std::int64_t window = std::int64_t{model.shape().lookback} * model.shape().inputs;
  return static_cast<int>(ceil_div(kNumbersAtOnce, window));
}

// A model sees a block of rows at once, and live it sees one. So its first forecast must be the
// same without the rows after it.
Status check_causal(const Forecaster& model, const at::Tensor& inputs, Span origins,
                    const at::Tensor& values) {
  constexpr double kRounding = 1e-3;
  ML_ASSIGN_OR_RETURN(const at::Tensor alone,
                      forecast_span(model, inputs, {origins.begin, origins.begin + 1}));
  const auto largest = [](const at::Tensor& own) { return own.abs().max().item<double>(); };
  if (largest(alone[0] - values[0]) <= kRounding * std::max(largest(alone), 1.0)) return ok();
  return error(ErrorKind::kNumerical, "a forecast of '", model.metadata().name,
               "' changes with the rows after it, so the model looks ahead");
}

double mean_of(const at::Tensor& values) { return values.mean(at::kDouble).item<double>(); }

ForecastErrors errors_of(std::string name, const at::Tensor& forecasts, const at::Tensor& labels) {
  const at::Tensor errors = (forecasts - labels).abs_();
  return {.name = std::move(name), .mse = mean_of(errors.square()), .mae = mean_of(errors)};
}

std::vector<CalibrationBin> calibration_of(const at::Tensor& forecast, const at::Tensor& actual) {
  constexpr std::int64_t kBins = 10;
  std::vector<CalibrationBin> bins;
  if (forecast.numel() < 2 * kBins) return bins;
  for (const at::Tensor& rows : forecast.argsort(/*stable=*/true, 0).tensor_split(kBins)) {
    const at::Tensor own = actual.index_select(0, rows);
    bins.push_back({mean_of(forecast.index_select(0, rows)), mean_of(own),
                    own.std().item<double>() / std::sqrt(rows.numel())});
  }
  return bins;
}

void add_direction(const at::Tensor& forecast, const at::Tensor& actual, ForecastScore& score) {
  score.calibration = calibration_of(forecast, actual);
  const at::Tensor a = forecast - forecast.mean();
  const at::Tensor b = actual - actual.mean();
  const auto spread = (a.norm() * b.norm()).item<double>();
  if (spread > 0) score.information_coefficient = a.dot(b).item<double>() / spread;
  const at::Tensor agreement = forecast * actual;
  const auto calls = agreement.ne(0).sum().item<double>();
  if (calls > 0) score.hit_rate = agreement.gt(0).sum().item<double>() / calls;
}

ForecastScore score_of(const Forecaster& model, const ScaledSeries& data, Span scored,
                       const at::Tensor& values, const at::Tensor& labels) {
  const ForecastShape& shape = model.shape();
  const at::Tensor forecasts = values.narrow(0, 0, scored.size());
  const at::Tensor point = forecasts.select(3, shape.point());
  const at::Tensor& all = data.series.labels();
  ForecastScore score{
      .parameters = model.metadata().parameters,
      .lookback = shape.lookback,
      .horizon = shape.horizon,
      .targets = data.targets,
      .forecasts = scored.size(),
      .loss = mean_of(model.loss(forecasts, labels)),
      .errors = errors_of(model.metadata().name, point, labels),
      .baselines = {
          errors_of("last_value", all.slice(0, scored.begin, scored.end).unsqueeze(1), labels),
          errors_of(shape.forecasts_inputs ? "training_mean" : "zero", at::zeros({}), labels)}};
  for (int at = 0; at < std::ssize(shape.percentiles); ++at) {
    score.coverage.push_back({shape.percentiles[at], mean_of(labels.le(forecasts.select(3, at)))});
  }
  if (shape.forecasts_inputs) {
    const at::Tensor windows =
        all.slice(0, scored.begin - shape.lookback + 1, scored.end).unfold(0, shape.lookback, 1);
    score.baselines.push_back(errors_of("window_mean", windows.mean(2).unsqueeze(1), labels));
  } else {
    add_direction(point.to(at::kDouble).sum({1, 2}), labels.to(at::kDouble).sum({1, 2}), score);
  }
  return score;
}

}  // namespace

Result<at::Tensor> forecast_span(const Forecaster& model, const at::Tensor& inputs, Span origins) {
  return guarded([&]() -> Result<at::Tensor> {
    const Device device = device_of(model);
    if (device.is_cpu()) return forecast_rows(model, inputs, origins, rows_at_once(model));

    // A GPU holds a piece of the series at a time, unless each row depends on all before it.
    constexpr std::int64_t kBlocksInPiece = 32;
    const int block = std::max(model.windows_on_gpu(), 1);
    const std::int64_t piece = model.is_recurrent() ? origins.size() : kBlocksInPiece * block;
    std::vector<at::Tensor> pieces;
    for (std::int64_t first = origins.begin; first < origins.end; first += piece) {
      const std::int64_t begin = std::max<std::int64_t>(first - model.shape().lookback + 1, 0);
      const std::int64_t end = std::min(first + piece, origins.end);
      ML_ASSIGN_OR_RETURN(const at::Tensor values,
                          forecast_rows(model, inputs.slice(0, begin, end).to(device),
                                        {first - begin, end - begin}, block));
      pieces.push_back(read_back(values));
    }
    return at::cat(pieces);
  });
}

Status too_short_for(const ForecastShape& shape) {
  return error(ErrorKind::kData, "the span is too short for one forecast of ", shape.horizon,
               " rows; use more data, or lower forecast.horizon");
}

Result<Forecasts> make_forecasts(const Forecaster& model, const ScaledSeries& data, Span origins,
                                 std::int64_t end) {
  const ForecastShape& shape = model.shape();
  if (end - origins.begin <= shape.horizon) return too_short_for(shape);
  constexpr std::int64_t kCopies = 5;  // that scoring holds at once
  const std::int64_t numbers = origins.size() * shape.horizon * shape.targets * shape.outputs();
  ML_RETURN_IF_ERROR(check_memory(c10::kCPU, kCopies * kBytesOf<float> * numbers, "the forecasts",
                                  "forecast.horizon"));
  ML_ASSIGN_OR_RETURN(const at::Tensor values, forecast_span(model, data.series.inputs, origins));
  if (const at::Tensor sums = values.flatten(1).sum(1); !sums.isfinite().all().item<bool>()) {
    const auto row =
        origins.begin + sums.isfinite().logical_not().nonzero()[0].item<std::int64_t>();
    return error(ErrorKind::kNumerical, "the forecast made at ", format_time(data.times_ns.at(row)),
                 " is not finite; check the data there, or lower the learning rate");
  }
  ML_RETURN_IF_ERROR(check_causal(model, data.series.inputs, origins, values));
  const Span scored{origins.begin, end - shape.horizon};
  const at::Tensor labels =
      data.series.labels().slice(0, origins.begin + 1, end).unfold(0, shape.horizon, 1).mT();
  const std::span<const std::int64_t> times_ns = scored.of(data.times_ns);
  return Forecasts{shape,
                   values,
                   labels,
                   {times_ns.begin(), times_ns.end()},
                   score_of(model, data, scored, values, labels)};
}

Forecasts join_forecasts(const std::vector<Forecasts>& parts) {
  Forecasts all{.shape = parts.front().shape, .score = parts.front().score};
  std::vector<at::Tensor> values;
  std::vector<at::Tensor> labels;
  for (const Forecasts& part : parts) {
    values.push_back(part.values.narrow(0, 0, part.score.forecasts));
    labels.push_back(part.labels);
    std::ranges::copy(part.times_ns, std::back_inserter(all.times_ns));
    std::ranges::copy(part.symbols, std::back_inserter(all.symbols));
  }
  all.values = at::cat(values);
  all.labels = at::cat(labels);
  ForecastScore& score = all.score;
  score.forecasts = all.labels.size(0);
  const auto mean = [&](const auto& figure) {
    double sum = 0;
    for (const Forecasts& part : parts)
      sum += figure(part.score) * static_cast<double>(part.score.forecasts);
    return sum / static_cast<double>(score.forecasts);
  };
  const at::Tensor point = all.values.select(3, all.shape.point());
  score.loss = mean([](const ForecastScore& own) { return own.loss; });
  score.errors = errors_of(score.errors.name, point, all.labels);
  for (std::size_t at = 0; at < score.baselines.size(); ++at) {
    score.baselines[at].mse =
        mean([at](const ForecastScore& own) { return own.baselines[at].mse; });
    score.baselines[at].mae =
        mean([at](const ForecastScore& own) { return own.baselines[at].mae; });
  }
  for (std::size_t at = 0; at < score.coverage.size(); ++at)
    score.coverage[at].share =
        mean([at](const ForecastScore& own) { return own.coverage[at].share; });
  score.information_coefficient = score.hit_rate = std::nullopt;
  add_direction(point.to(at::kDouble).sum({1, 2}), all.labels.to(at::kDouble).sum({1, 2}), score);
  return all;
}

}  // namespace ml
