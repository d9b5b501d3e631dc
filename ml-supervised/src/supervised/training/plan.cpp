#include "supervised/training/plan.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include <ATen/ATen.h>

#include "supervised/models/models.hpp"
#include "supervised/models/skip.hpp"

namespace ml::supervised {
namespace {

constexpr int kTableWindow = 96;
constexpr int kBarsHorizon = 8;
constexpr int kBatch = 32;
constexpr int kBarsBatch = 128;  // where a window has a single, noisy label
constexpr float kSkipRate = 3e-3F;
constexpr int kMaxColumns = 4096;
constexpr std::size_t kMaxPercentiles = 19;
constexpr std::int64_t kMaxParameters = 1 << 28;
constexpr std::int64_t kMaxOutputs = 1 << 24;

Status bad_options(const auto&... parts) { return error(ErrorKind::kConfiguration, parts...); }

// Fills in an option that was left open.
int settle(std::optional<int>& option, int usual) { return option.emplace(option.value_or(usual)); }

bool rises(const std::vector<int>& list) {
  return std::ranges::adjacent_find(list, std::greater_equal()) == list.end();
}

Status check_loss(const Options& options) {
  const Options defaults;
  const std::vector<int>& levels = options.percentiles;
  if (options.loss != Loss::kHuber && options.huber_delta != defaults.huber_delta) {
    return bad_options("forecast.huber_delta has no effect without forecast.loss=huber");
  }
  if (options.loss != Loss::kQuantile && levels != defaults.percentiles) {
    return bad_options("forecast.percentiles has no effect without forecast.loss=quantile");
  }
  if (!rises(levels) || std::ranges::count(levels, 50) == 0 || levels.size() > kMaxPercentiles) {
    return bad_options(
        "forecast.percentiles must rise, hold 50, which is the point forecast, and be at", " most ",
        kMaxPercentiles);
  }
  return ok();
}

// The quantiles start as a standard normal distribution's. A network that had to spread them itself
// would spend its first updates on that, and saturate its units to do it.
void add_quantile_offsets(Blueprint& make) {
  const auto normal = [levels = make.shape.percentiles](const at::Tensor&) {
    return at::special_ndtri(at::tensor(levels) / 100.0);
  };
  const at::Tensor spread = make.parameter("spread", {make.shape.outputs()}, normal);
  if (!make.skip)
    return make.add([spread](const at::Tensor& x, const Pass&) { return x + spread; });
  make.skip = [spread, skip = make.skip](const auto&... given) { return skip(given...) + spread; };
}

Status check(const Plan& plan, std::int64_t rows) {
  const Options& options = plan.options;
  const ForecastShape& shape = plan.shape;
  ML_RETURN_IF_ERROR(check_loss(options));
  if (options.instance_norm == InstanceNorm::kOn && !shape.forecasts_inputs) {
    return bad_options(
        "forecast.instance_norm is for a table; on bars the training span's scale is used");
  }
  if (options.skip_gain > 0 && shape.forecasts_inputs)
    return bad_options("forecast.skip_gain is for bars; a table's models are as published");
  if (plan.burn_in > 0 && !plan.is_recurrent) {
    return bad_options(
        "forecast.burn_in is for a recurrent model on bars; this one reads a window");
  }
  if (plan.burn_in >= shape.lookback) {
    return bad_options("forecast.burn_in, ", plan.burn_in, ", must be below forecast.lookback, ",
                       shape.lookback);
  }
  if (plan.batch % plan.parts != 0) {
    return bad_options("forecast.batch, ", plan.batch,
                       ", must be a multiple of forecast.accumulation, ", plan.parts);
  }
  if (std::int64_t{shape.horizon} * shape.targets * shape.outputs() > kMaxOutputs) {
    return bad_options("a forecast has more than ", kMaxOutputs,
                       " numbers; lower forecast.horizon");
  }
  const std::vector<int>& zeros = plan.zero_inputs;
  if (!zeros.empty() && (shape.forecasts_inputs || zeros.back() >= shape.inputs || !rises(zeros)))
    return bad_options("its zero inputs are not a rising list of the columns of bars");
  if (plan.windows_in(rows) < 1 || rows > std::numeric_limits<int>::max()) {
    return error(ErrorKind::kData, "there are ", rows, " training rows, and a window with its",
                 " labels takes ", shape.lookback + shape.horizon,
                 "; lower forecast.lookback or forecast.horizon, or use a longer file");
  }
  return ok();
}

}  // namespace

Result<Plan> make_plan(Options options, SeriesColumns columns, std::int64_t rows,
                       std::vector<int> zero_inputs) {
  ML_RETURN_IF_ERROR(validate(options));
  if (columns.inputs < 1 || columns.targets < 0 ||
      std::max(columns.inputs, columns.targets) > kMaxColumns) {
    return error(ErrorKind::kShape, "a forecaster takes from 1 to ", kMaxColumns, " columns, not ",
                 std::max(columns.inputs, columns.targets));
  }
  const Description& model = describe(options.model);
  const bool is_table = columns.targets == 0;
  const auto fitting = [rows](int usual, int least) {
    return static_cast<int>(std::clamp<std::int64_t>(rows / 10, least, usual));
  };
  const int lookback =
      settle(options.lookback, fitting(is_table ? kTableWindow : model.bars_lookback, 16));
  const int horizon = settle(options.horizon, fitting(is_table ? kTableWindow : kBarsHorizon, 1));
  const bool is_recurrent = model.can_recur && !is_table;
  const int burn_in = settle(options.burn_in, is_recurrent ? lookback / 4 : 0);
  const int parts = settle(options.accumulation, 1);
  const int bars_batch = is_recurrent ? model.recurrent_batch : kBarsBatch;
  const int batch = settle(options.batch, round_up(is_table ? kBatch : bars_batch, parts));
  if (options.loss == Loss::kAuto) {
    options.loss = is_table && !model.forecasts_quantiles ? Loss::kMse : Loss::kQuantile;
  }
  if (options.instance_norm == InstanceNorm::kAuto) {
    options.instance_norm =
        is_table && model.normalizes_windows ? InstanceNorm::kOn : InstanceNorm::kOff;
  }

  options.skip_gain = options.skip_gain.value_or(is_table ? 0 : kSkipRate / model.learning_rate);

  ForecastShape shape{columns.inputs, is_table ? columns.inputs : columns.targets, is_table,
                      lookback, horizon};
  if (options.loss == Loss::kQuantile) shape.percentiles = options.percentiles;
  Plan plan{std::move(options),    columns, std::move(shape), is_recurrent, burn_in, batch, parts,
            std::move(zero_inputs)};
  ML_RETURN_IF_ERROR(check(plan, rows));
  return plan;
}

Result<Blueprint> blueprint_of(const Plan& plan) {
  Blueprint blueprint{.model = describe(plan.options.model).name,
                      .shape = plan.shape,
                      .is_recurrent = plan.is_recurrent,
                      .normalizes_windows = plan.options.instance_norm == InstanceNorm::kOn,
                      .zero_inputs = plan.zero_inputs};
  const float skip_gain = plan.options.skip_gain.value_or(0);
  if (skip_gain > 0) blueprint.shape.percentiles.clear();
  ML_RETURN_IF_ERROR(
      std::visit([&](const auto& model) { return build(blueprint, model); }, plan.options.model));
  if (skip_gain > 0) add_skip(blueprint, plan.shape, skip_gain);
  if (plan.shape.outputs() > 1) add_quantile_offsets(blueprint);
  if (blueprint.parameter_count() > kMaxParameters) {
    return bad_options(blueprint.model, " would have ", blueprint.parameter_count(),
                       " parameters, and the limit is ", kMaxParameters,
                       "; lower its sizes, forecast.lookback or forecast.horizon");
  }
  return blueprint;
}

at::Tensor loss_of(const Options& options, const at::Tensor& forecasts, const at::Tensor& labels) {
  if (options.loss == Loss::kMse) return (forecasts.squeeze(-1) - labels).square();
  if (options.loss == Loss::kHuber) {
    return at::huber_loss(forecasts.squeeze(-1), labels, at::Reduction::None, options.huber_delta);
  }
  // The levels stay on the host, since a copy to the device could not be captured.
  std::vector<at::Tensor> losses = (labels.unsqueeze(-1) - forecasts).unbind(-1);
  for (std::size_t at = 0; at < losses.size(); ++at) {
    losses[at] = at::add((-losses[at]).relu(), losses[at], options.percentiles[at] / 100.0);
  }
  return at::stack(losses).mean(0);
}

}  // namespace ml::supervised
