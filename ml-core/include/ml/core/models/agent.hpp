#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <ml/base/storage/checkpoint.hpp>
#include <ml/core/models/model.hpp>
#include <ml/core/training/rollout.hpp>

namespace ml {

// A model that takes actions in an environment.
class Agent : public Model {
 public:
  // As the free function of this name, with the agent's best legal actions.
  virtual Result<std::vector<double>> episode_returns(Environment& env, int max_steps) const = 0;
};

// From what agent_checkpoint() wrote.
Result<std::unique_ptr<Model>> load_agent(const Checkpoint& checkpoint);

// Trades a market with the likeliest legal action of any network, such as a torch::nn module.
// `spec` is that of the MarketEnv in which it learned, and `device` is where its weights are.
Result<Strategy> network_strategy(Actor forward, const EnvSpec& spec, Device device = c10::kCPU);

// An agent of such a network. `load` gives its trained forward function on a device.
std::unique_ptr<Model> network_agent(ModelMetadata metadata, std::vector<int> branches,
                                     std::function<Result<Actor>(Device)> load);

}  // namespace ml
