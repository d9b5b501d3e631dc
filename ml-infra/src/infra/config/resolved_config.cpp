#include "infra/config/resolved_config.hpp"

#include <algorithm>
#include <utility>

namespace ml {

void declare(OptionSet& set, RunOptions& options, ModelRecipe& recipe) {
  declare(set, options);
  if (recipe.learns_from() == LearnsFrom::kSeries) declare(set, options.forecast);
  recipe.declare(set);
}

ResolvedConfig::ResolvedConfig(RunOptions options, std::shared_ptr<ModelRecipe> recipe)
    : options_(std::make_shared<RunOptions>(std::move(options))), recipe_(std::move(recipe)) {
  declare(keys_, *options_, *recipe_);
}

std::string ResolvedConfig::text_of(std::string_view key) const {
  const auto found = std::ranges::find(keys_, key, &Option::key);
  return found == keys_.end() ? "" : found->text();
}

ResolvedConfig ResolvedConfig::as_run(Device device, const ExecutionChoice& execution,
                                      int validation_lag) const {
  RunOptions options = *options_;
  options.device = device.str();
  options.path = execution.path;
  options.precision = execution.precision;
  options.validation.lag = validation_lag;
  return {std::move(options), recipe_};
}

}  // namespace ml
