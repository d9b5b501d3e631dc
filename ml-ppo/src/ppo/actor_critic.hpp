#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <ml/ppo/trainer.hpp>

#include "ppo/learner/learner.hpp"

namespace ml::ppo {

// A network, as far as the loop needs to know it.
struct ActorCritic {
  ExecutionChoice choice;
  std::vector<at::Tensor> parameters;
  std::function<std::unique_ptr<Learner>(LearnerSetup)> make_learner;
  std::function<Checkpoint(std::int64_t steps)> checkpoint;
  PartNames parts;                 // of one flat parameter
  std::vector<std::string> names;  // of several
};

// The built-in network: the trunk, and one layer for the logits and the value.
Result<Network> network_for(const EnvSpec& spec, const Options& options);

// With that network. This can be a dry run.
Result<ActorCritic> built_in_model(const Environment& env, const Options& options,
                                   const Execution& execution);

Result<ActorCritic> custom_model(CustomNetwork network, Device device, const Execution& execution);

}  // namespace ml::ppo
