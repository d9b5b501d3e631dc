#pragma once

#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/market/data/spans.hpp>
#include <ml/core/models/model.hpp>
#include <ml/core/models/recipe.hpp>

// Models that learn from a series, in place of an environment.
namespace ml {

struct ForecastShape {
  int inputs = 0;
  int targets = 0;
  bool forecasts_inputs = false;
  int lookback = 0;
  int horizon = 0;
  std::vector<int> percentiles;  // rising, with 50 among them; empty for a plain forecast

  // For each target and step ahead, and which of them is the point forecast.
  int outputs() const;
  int point() const;
};

// What a forecaster keeps of the rows that it has seen. Each tensor has a row for each series, and
// all zeros are the start.
using ForecastState = std::vector<at::Tensor>;

// On bars it forecasts returns, and holds the exposure with the highest expected log return after
// costs.
class Forecaster : public Model {
 public:
  virtual const ForecastShape& shape() const = 0;

  // Whether it sums up all earlier rows in a state of fixed size, or else reads a window of them.
  virtual bool is_recurrent() const = 0;

  // How many of its windows a GPU takes at a time, where its recipe sets Sizing::validates_on_gpu.
  // At 0, as for a model that must go row by row, the CPU validates.
  virtual int windows_on_gpu() const { return 0; }

  // A loaded forecaster is on the CPU.
  virtual Result<std::unique_ptr<Forecaster>> to(Device device) const = 0;

  virtual ForecastState start(int series) const = 0;

  // Takes the next rows of each series, [series, rows, inputs], and gives the forecast made at
  // each, [series, rows, horizon, targets, outputs]. It runs in fp32, writes `memory` in place and
  // never waits for the device, so it can be captured. Several threads may call it at once.
  virtual Result<at::Tensor> advance(const at::Tensor& rows, ForecastState& memory) const = 0;

  // What training minimised, for each label: [..., outputs] and [...] give [...].
  virtual at::Tensor loss(const at::Tensor& forecasts, const at::Tensor& labels) const = 0;

  Result<Strategy> strategy(const TradingTerms& terms) const final;
  Result<SpanStrategy> strategy_over(const Panel& panel, Span span, double cost_margin) const final;
  Result<std::unique_ptr<DeviceStrategy>> on_device(Device device, int instruments,
                                                    Precision precision) const final;
};

// The forecasts made at the rows `origins` of one series, [origins, horizon, targets, outputs].
// It starts a look-back before them, and hands the model `rows_at_once` rows at a time. Blocks of a
// model that reads a window are shared among the CPU's threads.
Result<at::Tensor> forecast_rows(const Forecaster& model, const at::Tensor& inputs, Span origins,
                                 int rows_at_once);

// Of a Forecaster, which learns from a series.
class ForecastRecipe : public ModelRecipe {
 public:
  virtual Result<std::unique_ptr<Trainable>> create_on(const Series& series, Device device,
                                                       const Execution& execution) const = 0;

  // After fit().
  virtual const ForecastShape& shape() const = 0;

  LearnsFrom learns_from() const final { return LearnsFrom::kSeries; }
  SampleWindow window() const final { return {shape().lookback, shape().horizon}; }
  Result<std::unique_ptr<Trainable>> make_trainer(const TrainingData& data,
                                                  const Execution& execution) const final {
    return create_on(data.series, data.device, execution);
  }
};

}  // namespace ml
