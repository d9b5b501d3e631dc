#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <ml/core/training/trainable.hpp>
#include <ml/ppo/options.hpp>

#include "ppo/learner/learner.hpp"

namespace ml::ppo {

// A network, as far as the loop needs to know it.
struct Trainee {
  std::vector<at::Tensor> parameters;
  std::function<std::unique_ptr<Learner>(LearnerSetup)> make_learner;
  std::function<Checkpoint(std::int64_t steps)> checkpoint;
  PartNames parts;                 // of one flat parameter
  std::vector<std::string> names;  // of several
  bool gathers_states = false;     // its learner takes an Experience with a `state_row`
};

Result<std::unique_ptr<Trainable>> make_loop(const std::shared_ptr<Environment>& env,
                                             Trainee trainee, const Options& options,
                                             const Execution& execution, ExecutionChoice choice);

}  // namespace ml::ppo
