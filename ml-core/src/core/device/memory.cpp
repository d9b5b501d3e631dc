#include <ml/core/device/memory.hpp>

#include <algorithm>
#include <array>
#include <fstream>

#include <sys/resource.h>
#include <unistd.h>

#include <ml/base/build.hpp>
#include <ml/core/memory/estimate.hpp>

#include "core/device/cuda_backend.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

// The number after `key`, or without a key the file's first word. "max" is none.
std::optional<std::int64_t> number_in(const fs::path& file, std::string_view key = {}) {
  std::ifstream in(file);
  for (std::string word; !key.empty() && in >> word && word != key;) {
  }
  std::int64_t number = 0;
  return in >> number ? std::optional(number) : std::nullopt;
}

std::int64_t status_bytes(std::string_view key) {
  return 1024 * number_in("/proc/self/status", key).value_or(0);
}

struct GroupFiles {
  const char* controller;  // as /proc/self/cgroup has it
  const char* mount;
  const char* limit;
  const char* usage;
  std::array<const char*, 2> cache;  // in memory.stat: the kernel gives these up before it kills
};

constexpr std::array<GroupFiles, 2> kGroupVersions = {{
    {"::", "sys/fs/cgroup", "memory.max", "memory.current", {"inactive_file", "active_file"}},
    {":memory:",
     "sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_inactive_file", "total_active_file"}},
}};

// Calls `offer` with each group's limit and use, from this process's own up to the root. Inside a
// container the root is the container's group, and the deeper folders may not be there.
void visit_groups(const fs::path& root, const GroupFiles& files, const auto& offer) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t found = line.find(files.controller);
    if (found == std::string::npos) continue;
    fs::path group = fs::path(line.substr(line.find(':', found + 1) + 1)).relative_path();
    for (bool is_root = false; !is_root; group = group.parent_path()) {
      is_root = group.empty();
      const fs::path folder = root / files.mount / group;
      const std::optional<std::int64_t> limit = number_in(folder / files.limit);
      if (!limit) continue;
      std::int64_t used = number_in(folder / files.usage).value_or(0);
      for (const char* key : files.cache)
        used -= number_in(folder / "memory.stat", key).value_or(0);
      offer(*limit, std::max<std::int64_t>(used, 0));
    }
  }
}

}  // namespace

FreeMemory free_host_memory(const fs::path& root) {
  // MemAvailable counts the page cache that Linux would give up; free pages alone do not.
  const std::optional<std::int64_t> kib = number_in(root / "proc/meminfo", "MemAvailable:");
  FreeMemory least{kib ? 1024 * *kib : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE),
                   "free on the host"};
  const auto offer = [&](std::int64_t bytes, const char* source) {
    if (bytes < least.bytes) least = {std::max<std::int64_t>(bytes, 0), source};
  };
  for (const GroupFiles& files : kGroupVersions) {
    visit_groups(root, files, [&](std::int64_t limit, std::int64_t used) {
      offer(limit - used, "left under the container's limit");
    });
  }
  rlimit addresses{};
  if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) {
    offer(static_cast<std::int64_t>(addresses.rlim_cur) - status_bytes("VmSize:"),
          "left under ulimit -v");
  }
  return least;
}

HostMemory host_memory(const fs::path& root) {
  HostMemory host{1024 * number_in(root / "proc/meminfo", "MemTotal:").value_or(0)};
  for (const GroupFiles& files : kGroupVersions) {
    visit_groups(root, files, [&](std::int64_t limit, std::int64_t /*used*/) {
      if (limit < host.container_limit.value_or(host.bytes)) host.container_limit = limit;
    });
  }
  return host;
}

FreeMemory free_memory(Device device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return {cuda::free_bytes(device), "free on " + device.str()};
  }
  return free_host_memory();
}

Status check_memory(Device device, std::int64_t bytes, std::string_view what,
                    std::string_view setting) {
  if (!device.is_cpu()) return ok();
  const FreeMemory free = free_host_memory();
  if (bytes <= free.bytes) return ok();
  return error(ErrorKind::kMemory, what, " needs ", describe_bytes(bytes), ", and ",
               describe_bytes(free.bytes), " are ", free.source, "; lower ", setting);
}

MemoryUse memory_use(Device device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::memory_use(device);
  }
  const std::int64_t peak = status_bytes("VmHWM:");
  return {.bytes = status_bytes("VmRSS:"), .peak_bytes = peak, .peak_reserved_bytes = peak};
}

}  // namespace ml
