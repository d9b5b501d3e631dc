// How a Forecaster trades: live, over a span whose forecasts are made beforehand, and on a device.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/market/backtest/detail/forecast_rule.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/models/detail/forecasts.hpp>
#include <ml/core/tensor/ops.hpp>

#include "core/inference/decode_forecast.hpp"

namespace ml {
namespace {

// In volatilities. A price that wakes after standing still would otherwise outweigh all the rest.
constexpr double kMaxPooledReturn = 10;

// Copies the observation but for the account's features, and returns the end of what it wrote.
float* copy_market_features(const float* observation, int features, float* inputs) {
  return std::copy_n(observation + kMarketFeatures + kAccountFeatures, features - kMarketFeatures,
                     std::copy_n(observation, kMarketFeatures, inputs));
}

// `path` is [horizon], in deviations of a bar's return.
Target trade_on(std::span<const double> path, const TradingTerms& terms,
                const Situation& situation) {
  const double total = std::accumulate(path.begin(), path.end(), 0.0);
  if (!std::isfinite(total)) return {.gain = NAN};
  const double deviation = forecast_unit(terms.fit, situation.now);
  const int bars = static_cast<int>(path.size());
  Target target = target_for({total * deviation, bars, path.front() * deviation}, terms.fit,
                             terms.cost_margin, situation);
  target.confidence = sign_confidence(static_cast<float>(total), bars);
  target.gain = static_cast<float>(total * target.exposure);
  target.score = static_cast<float>(total);
  return target;
}

// Contiguous fp64 [rows, horizon] from [rows, horizon, targets, outputs].
at::Tensor paths_of(const at::Tensor& forecasts, const ForecastShape& shape) {
  return forecasts.select(3, shape.point()).select(2, 0).to(at::kDouble).contiguous();
}

std::span<const double> path_at(const at::Tensor& paths, std::int64_t row) {
  return {paths.data_ptr<double>() + (row * paths.size(1)),
          static_cast<std::size_t>(paths.size(1))};
}

// Each copy has a memory of its own.
struct OwnedState {
  OwnedState() = default;
  OwnedState(const OwnedState& other) : tensors(other.tensors) {
    for (at::Tensor& tensor : tensors) tensor = tensor.clone();
  }
  OwnedState& operator=(const OwnedState&) = delete;
  ~OwnedState() = default;

  ForecastState tensors;
};

// Of one instrument.
struct LiveForecasts {
  Target operator()(const Situation& situation) {
    const ForecastShape& shape = model->shape();
    if (state.tensors.empty()) state.tensors = model->start(1);
    const at::Tensor row = at::empty({1, 1, shape.inputs});
    copy_market_features(situation.observation.data(), shape.inputs, row.data_ptr<float>());
    const Result<at::Tensor> made = model->advance(row, state.tensors);
    return made.ok() ? trade_on(path_at(paths_of(made->squeeze(1), shape), 0), terms, situation)
                     : Target{.gain = NAN};
  }

  std::shared_ptr<const Forecaster> model;
  TradingTerms terms;
  OwnedState state;
};

// An instrument's state moves on only with an active, finite row.
class ForecasterOnDevice final : public DeviceStrategy {
 public:
  ForecasterOnDevice(std::unique_ptr<Forecaster> model, int instruments)
      : model_(std::move(model)), state_(model_->start(instruments)) {}

  void select_inputs(std::span<const float> observation, std::span<float> inputs) const override {
    copy_market_features(observation.data(), static_cast<int>(inputs.size()), inputs.data());
  }

  void decide(const at::Tensor& inputs, const at::Tensor& contexts, Target* targets,
              float* gains) override {
    const std::int64_t count = inputs.size(0);
    const at::Tensor is_active =
        contexts.view(at::kBool).view({count, -1}).select(1, offsetof(RowContext, is_active));
    ForecastState next;
    next.reserve(state_.size());
    for (const at::Tensor& all : state_) next.push_back(all.narrow(0, 0, count).clone());
    const Result<at::Tensor> made = model_->advance(inputs.unsqueeze(1), next);
    TORCH_CHECK(made.ok(), message_of(made.status()));
    const at::Tensor totals =
        made->select(4, model_->shape().point()).select(3, 0).sum({1, 2}) + (0 * inputs).sum(1);
    const at::Tensor moves = (is_active & totals.isfinite()).unsqueeze(1);
    for (std::size_t slot = 0; slot < state_.size(); ++slot) {
      const at::Tensor kept = state_[slot].narrow(0, 0, count).flatten(1);
      kept.copy_(at::where(moves, next[slot].flatten(1), kept));
    }
    launch(inputs.device(), static_cast<int>(count),
           DecodeForecast{totals.data_ptr<float>(), model_->shape().horizon,
                          structs_in<RowContext>(contexts), targets, gains});
  }

 private:
  std::unique_ptr<Forecaster> model_;
  ForecastState state_;
};

Status check_forecasts_returns(const ForecastShape& shape, const TradingTerms& terms) {
  if (shape.inputs == terms.features() && shape.targets == 1) return ok();
  return error(ErrorKind::kShape, "the model does not forecast returns from the market's ",
               terms.features(), " features");
}

}  // namespace

ScaledSeries series_of(const Market& market, Span span) {
  const int features = static_cast<int>(market.fit().normalizer.mean.size());
  const MarketFit& fit = market.fit();
  ScaledSeries data{.series = {at::empty({span.size(), features}), at::empty({span.size(), 1})},
                    .targets = {fit.pooled > 0 ? TargetScale{.name = "return_in_volatilities"}
                                               : TargetScale{"return", 0, fit.return_deviation}}};
  std::vector<float> observation(market.observation_size());
  data.times_ns.reserve(span.size());
  auto* input = data.series.inputs.data_ptr<float>();
  auto* target = data.series.targets.data_ptr<float>();
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    market.write_observations({bar, bar + 1}, observation.data());
    input = copy_market_features(observation.data(), features, input);
    const double unit = forecast_unit(fit, market.columns()[std::max<std::int64_t>(bar - 1, 0)]);
    const double limit = fit.pooled > 0 ? kMaxPooledReturn : std::numeric_limits<double>::max();
    *target++ = static_cast<float>(std::clamp(market.columns()[bar].close / unit, -limit, limit));
    data.times_ns.push_back(market.columns()[bar].time_ns);
  }
  return data;
}

Series pooled_series(const Panel& panel, Span times) {
  if (panel.instruments() == 1) return series_of(panel.market(), panel.bars_of(0, times)).series;
  std::vector<at::Tensor> inputs;
  std::vector<at::Tensor> targets;
  std::vector<std::int64_t> breaks;
  std::int64_t rows = 0;
  for (int at = 0; at < panel.instruments(); ++at) {
    const Series own = series_of(panel.market(at), panel.bars_of(at, times)).series;
    if (at > 0) breaks.push_back(rows);
    rows += own.inputs.size(0);
    inputs.push_back(own.inputs);
    targets.push_back(own.targets);
  }
  return {at::cat(inputs), at::cat(targets), std::move(breaks)};
}

Result<Strategy> Forecaster::strategy(const TradingTerms& terms) const {
  ML_RETURN_IF_ERROR(check_forecasts_returns(shape(), terms));
  ML_ASSIGN_OR_RETURN(std::unique_ptr<Forecaster> copy, to(c10::kCPU));
  return Strategy(LiveForecasts{std::move(copy), terms}, shape().lookback);
}

// No forecast depends on the account, so they are made once, for all the backtests of a verdict.
Result<SpanStrategy> Forecaster::strategy_over(const Panel& panel, Span span,
                                               double cost_margin) const {
  ML_RETURN_IF_ERROR(check_forecasts_returns(shape(), {panel.fit()}));
  const auto paths = std::make_shared<std::vector<std::pair<Span, at::Tensor>>>();
  std::vector<Forecasts> scored;
  for (int at = 0; at < panel.instruments(); ++at) {
    auto& [own, path] = paths->emplace_back(panel.bars_of(at, span), at::Tensor());
    if (own.size() == 0) continue;
    const std::int64_t history = std::min<std::int64_t>(own.begin, shape().lookback - 1);
    const ScaledSeries data = series_of(panel.market(at), {own.begin - history, own.end});
    const Span origins{history, history + own.size()};
    if (own.size() <= shape().horizon) {  // it is traded, but has no forecast to score
      ML_ASSIGN_OR_RETURN(const at::Tensor values,
                          forecast_span(*this, data.series.inputs, origins));
      path = paths_of(values, shape());
      continue;
    }
    ML_ASSIGN_OR_RETURN(Forecasts made, make_forecasts(*this, data, origins, origins.end));
    if (!panel.symbols().empty()) made.symbols.assign(made.times_ns.size(), panel.symbols()[at]);
    path = paths_of(made.values, shape());
    scored.push_back(std::move(made));
  }
  if (scored.empty()) return too_short_for(shape());
  const auto rule = [paths, terms = std::make_shared<TradingTerms>(panel.fit(), cost_margin)](
                        const Situation& situation) {
    const auto& [own, path] = paths->at(situation.instrument);
    TORCH_CHECK(situation.index >= own.begin && situation.index < own.end, "bar ", situation.index,
                " is outside the span that was forecast");
    return trade_on(path_at(path, situation.index - own.begin), *terms, situation);
  };
  return SpanStrategy{rule, std::make_shared<const Forecasts>(
                                scored.size() == 1 ? scored.front() : join_forecasts(scored))};
}

Result<std::unique_ptr<DeviceStrategy>> Forecaster::on_device(Device device, int instruments,
                                                              Precision /*precision*/) const {
  ML_ASSIGN_OR_RETURN(std::unique_ptr<Forecaster> copy, to(device));
  return std::make_unique<ForecasterOnDevice>(std::move(copy), instruments);
}

}  // namespace ml
