#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/search/space.hpp>
#include <ml/base/status.hpp>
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

// What a model is about to be trained on.
struct Task {
  Device device = c10::kCPU;
  std::int64_t bars = 0;              // in the training span; 0 where it is no market
  std::optional<std::int64_t> steps;  // where the user chose them
  EnvSpec spec;                       // its shapes; the count is the recipe's to choose
  SeriesColumns columns;              // for a forecaster; none where the task has no series
  Execution execution;
  MemoryBudget memory;
};

struct Sizing {
  int environments = 0;
  std::int64_t steps = 0;
  int lookahead_bars = 0;  // how far a training target reaches ahead: the gap between spans
  std::vector<std::string> warnings;
  MemoryEstimate memory;  // from fit_memory(); empty where the recipe cannot tell
};

// The user's steps, or else 500,000 off the market. On one they are `per_bar` times its bars and at
// most `most_on_cpu`, and four times that on a GPU, whose batches are that much larger.
std::int64_t steps_for(const Task& task, std::int64_t per_bar, std::int64_t most_on_cpu);

// A model's options, and how to train it with them.
class Recipe {
 public:
  virtual ~Recipe() = default;

  // Binds the options, under keys that start with the model's name. They must not outlive this.
  virtual void declare(OptionSet& options) = 0;

  // Settles the sizes left at `auto`, in place, so that the saved options repeat the run. Sizes
  // that do not fit the task's memory are a memory error.
  virtual Result<Sizing> fit(const Task& task) = 0;

  virtual Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                                    const Execution& execution) const = 0;

  // What `tune` varies unless it is told otherwise.
  virtual SearchSpace search_space() const { return {}; }
};

struct ModelEntry {
  std::string name;
  std::string summary;  // one line
  std::function<std::unique_ptr<Recipe>(Domain)> make_recipe;
  std::function<Result<std::unique_ptr<Model>>(const Checkpoint&)> load = load_agent;
};

// The models that a program knows. A value: copy one and add your own.
class Catalog {
 public:
  // A second entry with the same name is a configuration error.
  Status add(ModelEntry entry);

  // An unknown name is a configuration error that lists the known ones.
  Result<ModelEntry> find(std::string_view name) const;

  // Loads with the entry that the checkpoint names.
  Result<std::unique_ptr<Model>> load(const Checkpoint& checkpoint) const;

  const std::vector<ModelEntry>& entries() const { return entries_; }

 private:
  std::vector<ModelEntry> entries_;
};

}  // namespace ml
