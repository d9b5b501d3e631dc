#pragma once

#include <optional>
#include <string>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/training/execution.hpp>

namespace ml {

// Settles the path and the precision. `fused_obstacle` says why the model's configuration cannot
// be fused, if it cannot. A path that was asked for and cannot run is an error, never a fallback.
Result<ExecutionChoice> choose_execution(const Execution& asked, Device device,
                                         const std::optional<std::string>& fused_obstacle);

// Runs `collect`, which steps `env`, and then `learn`, with as much of them in one graph as the
// path and the environment allow.
Step iteration_of(Path path, const Environment& env, Step collect, Step learn);

}  // namespace ml
