#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/search/space.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/env/spec.hpp>
#include <ml/core/memory/estimate.hpp>
#include <ml/core/training/trainable.hpp>

namespace ml {

class Environment;
class OptionSet;

// The kinds of task, which want different defaults.
enum class Domain : std::uint8_t {
  kMarket,   // rewards that are mostly noise, and actions whose effect soon fades
  kControl,  // exact rewards that come late, as in CartPole and Acrobot
};

// The widths of the Series that a forecaster reads.
struct SeriesColumns {
  int inputs = 0;
  int targets = 0;  // 0 where the inputs themselves are forecast
};

// The usual `validation.lag` of a run that validates on its GPU. The card forecasts for one
// validation at a time, while the host backtests those before it.
inline constexpr int kGpuValidationLag = 3;

// What a recipe is told of its task, before there is a trainer.
struct Task {
  Device device = c10::kCPU;
  std::int64_t bars = 0;              // in the training span; 0 where it is no market
  std::optional<std::int64_t> steps;  // where the user chose them
  EnvSpec spec;                       // its shapes; the count is the recipe's to choose
  SeriesColumns columns;              // for a forecaster; none where the task has no series
  Execution execution;
  MemoryBudget memory;
  // Of a portfolio: `bars` are those of so many instruments, at so many times.
  int instruments = 1;
  std::int64_t times = 0;
};

struct Sizing {
  int environments = 0;
  std::int64_t steps = 0;
  int lookahead_bars = 0;  // how far a training target reaches ahead: the gap between spans
  std::vector<std::string> warnings;
  MemoryEstimate memory;          // from fit_memory(); empty where the recipe cannot tell
  bool validates_on_gpu = false;  // a forecaster's, with its windows_on_gpu()
};

// The user's steps, or else 500,000 off the market. On one they are `per_bar` times its bars and at
// most `max_on_cpu`, and four times that on a GPU, whose batches are that much larger.
std::int64_t steps_for(const Task& task, std::int64_t per_bar, std::int64_t max_on_cpu);

// Standardised fp32 rows in order of time. The forecast made at row t reads the inputs up to t, and
// is of the targets from t + 1 on.
struct Series {
  at::Tensor inputs;   // [rows, inputs]
  at::Tensor targets;  // [rows, targets]; undefined where the inputs themselves are forecast
  std::vector<std::int64_t>
      breaks;  // the rows at which another instrument's begin; no window spans one

  const at::Tensor& labels() const { return targets.defined() ? targets : inputs; }
  Series rows(Span span) const;
};

enum class LearnsFrom : std::uint8_t { kEnvironment, kSeries, kMarket };

// What a task makes for a trainer. It sets the part that the recipe learns from.
struct TrainingData {
  Device device = c10::kCPU;
  std::shared_ptr<Environment> environment;
  Series series;               // the Task::bars rows of the training span
  std::optional<Panel> panel;  // of which only `train` may be read
  Span train;
};

// The rows that one sample reads, and those that its labels cover. Both are 0 but for a series.
struct SampleWindow {
  int lookback = 0;
  int horizon = 0;
};

// The recipe contract: a model's options, and how to make its trainer for a task. Its entry in the
// Catalog loads what that trainer saves. Derive from Recipe or ForecastRecipe, which leave less to
// write.
class ModelRecipe {
 public:
  virtual ~ModelRecipe() = default;

  // Binds the options, under keys that start with the model's name. They must not outlive this.
  virtual void declare(OptionSet& options) = 0;

  virtual LearnsFrom learns_from() const = 0;

  // Settles the sizes left at `auto`, so that the saved options repeat the run. Sizes that do not
  // fit the task's memory are a memory error. It is called once, and a run then holds the recipe
  // as a constant, for the methods below.
  virtual Result<Sizing> fit(const Task& task) = 0;

  virtual SampleWindow window() const { return {}; }

  virtual Result<std::unique_ptr<Trainable>> make_trainer(const TrainingData& data,
                                                          const Execution& execution) const = 0;

  // What `tune` varies unless it is told otherwise.
  virtual SearchSpace search_space() const { return {}; }
};

// Of an agent, which learns in an environment.
class Recipe : public ModelRecipe {
 public:
  virtual Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                                    const Execution& execution) const = 0;

  LearnsFrom learns_from() const final { return LearnsFrom::kEnvironment; }
  Result<std::unique_ptr<Trainable>> make_trainer(const TrainingData& data,
                                                  const Execution& execution) const final {
    return create(data.environment, execution);
  }
};

}  // namespace ml
