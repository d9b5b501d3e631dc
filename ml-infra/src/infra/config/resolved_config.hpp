#pragma once

#include <memory>
#include <string>

#include <ml/infra/config/run_config.hpp>

namespace ml {

// A configuration once its task and its recipe have settled what was left at auto. Nothing changes
// it afterwards, so what is saved of it repeats the run.
class ResolvedConfig {
 public:
  explicit ResolvedConfig(RunConfig config)
      : ResolvedConfig(std::move(config.options), std::move(config.recipe)) {}

  const RunOptions& options() const { return *options_; }
  const ModelRecipe& recipe() const { return *recipe_; }
  const OptionSet& keys() const { return keys_; }

  // Empty for a key that it lacks.
  std::string text_of(std::string_view key) const;

  // A copy that also says how its trainer runs.
  ResolvedConfig as_run(Device device, const ExecutionChoice& execution, int validation_lag) const;

 private:
  ResolvedConfig(RunOptions options, std::shared_ptr<ModelRecipe> recipe);

  std::shared_ptr<RunOptions> options_;
  std::shared_ptr<ModelRecipe> recipe_;
  OptionSet keys_;  // views of both
};

// The keys of a run and of its model.
void declare(OptionSet& set, RunOptions& options, ModelRecipe& recipe);

}  // namespace ml
