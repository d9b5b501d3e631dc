#pragma once

#include <functional>
#include <memory>

#include <ml/base/status.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/memory/estimate.hpp>

namespace ml {

// The buffers of `build`, and of environments of this shape that do not exist yet. `build` gets a
// placeholder for those, and runs as a dry run (buffers.hpp) that at first charges to them.
// `setting` lowers their number.
Result<MemoryEstimate> dry_run_on(
    const EnvSpec& spec, Device device, const MemoryBudget& budget, const char* setting,
    const std::function<Status(const std::shared_ptr<Environment>&)>& build);

}  // namespace ml
