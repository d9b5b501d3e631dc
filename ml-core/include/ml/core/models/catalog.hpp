#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ml/core/env/control.hpp>
#include <ml/core/models/agent.hpp>
#include <ml/core/models/ensemble.hpp>
#include <ml/core/models/recipe.hpp>

namespace ml {

struct ModelEntry {
  std::string name;
  std::string summary;  // one line
  std::function<std::unique_ptr<ModelRecipe>(Domain)> make_recipe;
  ModelLoader load = load_agent;
};

// The value of env.name that stands for bars or a table.
inline constexpr std::string_view kMarketEnvName = "market";

// An environment that env.name can choose.
struct EnvironmentEntry {
  std::string name;
  // Training, validation and test each get a seed of their own. The last two ask for the CPU, from
  // several threads at once. One that is made on the CPU is shown to a trainer on any device.
  std::function<Result<std::shared_ptr<Environment>>(const ControlOptions&, Device)> make;
  int max_episode_steps = 1000;  // at which an episode that is scored is cut short
};

// The models and environments that a program knows. A value: copy one and add your own.
class Catalog {
 public:
  // A second entry with the same name is a configuration error.
  Status add(ModelEntry entry);
  Status add_environment(EnvironmentEntry entry);

  // An unknown name is a configuration error that lists the known ones.
  Result<ModelEntry> find(std::string_view name) const;
  Result<EnvironmentEntry> find_environment(std::string_view name) const;

  // Loads with the entry that the checkpoint names, member by member where it is an ensemble's.
  Result<std::unique_ptr<Model>> load(const Checkpoint& checkpoint) const;

  const std::vector<ModelEntry>& entries() const { return entries_; }

 private:
  std::vector<ModelEntry> entries_;
  std::vector<EnvironmentEntry> environments_ = {{"cartpole", make_cartpole, 500},
                                                 {"acrobot", make_acrobot, 500}};
};

}  // namespace ml
