#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>

namespace ml {

// What this process could still take.
struct FreeMemory {
  std::int64_t bytes = 0;
  std::string source;  // "free on cuda:0", or "left under the container's limit"
};

// On the host that is the least of what Linux has available, what each control group around this
// process has left, and what `ulimit -v` leaves. The system's files are read under `root`.
FreeMemory free_memory(Device device);
FreeMemory free_host_memory(const std::filesystem::path& root = "/");

struct HostMemory {
  std::int64_t bytes = 0;
  std::optional<std::int64_t> container_limit;  // the least of the control groups', if it is lower
};

HostMemory host_memory(const std::filesystem::path& root = "/");

// A memory error that says what needs `bytes`, and which setting to lower, if they are not free on
// the host. Linux would promise them, and end the process later. A GPU refuses them by itself.
Status check_memory(Device device, std::int64_t bytes, std::string_view what,
                    std::string_view setting);

// What the whole process uses: on a GPU its tensors, and on the host its resident memory.
struct MemoryUse {
  std::int64_t bytes = 0;
  std::int64_t peak_bytes = 0;
  std::int64_t peak_reserved_bytes = 0;  // with what LibTorch's allocator kept for reuse
};

MemoryUse memory_use(Device device);

}  // namespace ml
