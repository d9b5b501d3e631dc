#pragma once

#include <optional>
#include <string>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/device/execution.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/env/environment.hpp>

namespace ml {

class Network;

// What a model's fused step runs, for the choice of its kernels.
struct FusedModel {
  const Network* network = nullptr;  // none where the step has kernels of its own
  bool has_perceptron_learner = false;
};

// Settles the path, the precision and the kernels. `fused_obstacle` says why the model's
// configuration cannot be fused, if it cannot. What was asked for and cannot run is an error, never
// a fallback.
Result<ExecutionChoice> choose_execution(const Execution& asked, Device device,
                                         const std::optional<std::string>& fused_obstacle,
                                         FusedModel model = {});

// Runs `collect`, which steps `env`, and then `learn`, with as much of them in one graph as the
// path and the environment allow.
Iteration iteration_of(Path path, const Environment& env, Step collect, Step learn);

}  // namespace ml
