#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/market/spans.hpp>
#include <ml/core/training/catalog.hpp>

// Models that learn from a series, in place of an environment.
namespace ml {

// Standardised fp32 rows in order of time. The forecast made at row t reads the inputs up to t, and
// is of the targets from t + 1 on.
struct Series {
  at::Tensor inputs;   // [rows, inputs]
  at::Tensor targets;  // [rows, targets]; undefined where the inputs themselves are forecast

  const at::Tensor& labels() const { return targets.defined() ? targets : inputs; }
  Series rows(Span span) const;
};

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

class Forecaster : public Model {
 public:
  virtual const ForecastShape& shape() const = 0;

  // Whether it sums up all earlier rows in a state of fixed size, or else reads a window of them.
  virtual bool is_recurrent() const = 0;

  // A loaded forecaster is on the CPU.
  virtual Result<std::unique_ptr<Forecaster>> to(Device device) const = 0;

  virtual ForecastState start(int series) const = 0;

  // Takes the next rows of each series, [series, rows, inputs], and gives the forecast made at
  // each, [series, rows, horizon, targets, outputs]. It runs in fp32, writes `memory` in place and
  // never waits for the device, so it can be captured. Several threads may call it at once.
  virtual Result<at::Tensor> advance(const at::Tensor& rows, ForecastState& memory) const = 0;

  // What training minimised, for each label: [..., outputs] and [...] give [...].
  virtual at::Tensor loss(const at::Tensor& forecasts, const at::Tensor& labels) const = 0;

  Result<Policy> policy() const final {
    return error(ErrorKind::kConfiguration, metadata().name, " is a forecaster, and has no policy");
  }
};

// The forecasts made at the rows `origins` of one series, [origins, horizon, targets, outputs].
// It starts a look-back before them, and hands the model `rows_at_once` rows at a time.
Result<at::Tensor> forecast_rows(const Forecaster& model, const at::Tensor& inputs, Span origins,
                                 int rows_at_once);

class ForecastRecipe : public Recipe {
 public:
  // As create(), for a series whose Task::bars rows are all for training.
  virtual Result<std::unique_ptr<Trainable>> create_on(const Series& series, Device device,
                                                       const Execution& execution) const = 0;

  // After fit().
  virtual const ForecastShape& shape() const = 0;

  // A configuration error, since a forecaster acts in no environment.
  Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                            const Execution& execution) const final;
};

// Null for an agent's.
const Forecaster* as_forecaster(const Model& model);
ForecastRecipe* as_forecaster(Recipe& recipe);

}  // namespace ml
