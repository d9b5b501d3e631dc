#include "infra/runs/task.hpp"

#include <algorithm>

#include <ml/core/device/memory.hpp>

namespace ml {
namespace {

constexpr std::int64_t kMib = 1 << 20;

// For what is no tensor: on a GPU the kernels that load later and the graphs, and on the host the
// backtests and the report.
constexpr std::int64_t kReserveOnGpu = 512 * kMib;
constexpr std::int64_t kReserveOnHost = 128 * kMib;

MemoryBudget budget_for(const RunOptions& options, Device device) {
  const FreeMemory free = free_memory(device);
  const std::int64_t reserve = device.is_cuda() ? kReserveOnGpu : kReserveOnHost;
  MemoryBudget budget{.bytes = std::max<std::int64_t>(free.bytes - reserve, 0),
                      .source = free.source,
                      .holds_checkpoints = device.is_cpu() && options.checkpoint.keep > 0,
                      .caches_temporaries = device.is_cuda()};
  if (options.memory_limit_mib && *options.memory_limit_mib * kMib < budget.bytes) {
    budget.bytes = *options.memory_limit_mib * kMib;
    budget.source = "allowed by memory.limit_mib";
  }
  return budget;
}

}  // namespace

Task task_for(const RunOptions& options, Device device) {
  return {.device = device,
          .steps = options.steps,
          .execution = {.seed = options.seed, .path = options.path, .precision = options.precision},
          .memory = budget_for(options, device)};
}

}  // namespace ml
