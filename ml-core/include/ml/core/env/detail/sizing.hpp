#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <ml/base/status.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/memory/estimate.hpp>

// The number and the memory of a run's environments, before they exist.
namespace ml {

// How many environments keep a GPU busy: two warps of them for each multiprocessor, within 15% of
// its free memory, in multiples of 256, and from 128 to 8,192.
int environments_to_fill(const Capabilities& card, std::int64_t bytes_per_environment);

// How many environments to step together in a run of `steps`: as many as the device likes, but few
// enough that each takes at least `min_steps_each`.
int environments_for(Device device, std::int64_t steps, std::int64_t min_steps_each);

// The buffers of `build`, and of environments of this shape that do not exist yet. `build` gets a
// placeholder for those, and runs as a dry run (buffers.hpp) that at first charges to them.
// `setting` lowers their number.
Result<MemoryEstimate> dry_run_on(
    const EnvSpec& spec, Device device, const MemoryBudget& budget, const char* setting,
    const std::function<Status(const std::shared_ptr<Environment>&)>& build);

}  // namespace ml
