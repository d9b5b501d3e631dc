#include <ml/core/tensor/detail/buffers.hpp>

#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/memory.hpp>

namespace ml {
namespace {

// While one lives, its thread allocates no buffers. They nest.
struct DryRun {
  static inline thread_local DryRun* innermost = nullptr;

  explicit DryRun(Device planned) : device(planned), outer(std::exchange(innermost, this)) {}
  ~DryRun() { innermost = outer; }
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;

  Device device;
  DryRun* outer;
  MemoryEstimate::Part part{.name = "other buffers"};  // that buffers are charged to
  MemoryEstimate estimate;
};

}  // namespace

at::Tensor make_buffer(at::IntArrayRef shape, at::ScalarType type, Device device, double value) {
  DryRun* const dry = DryRun::innermost;
  if (dry == nullptr) return at::full(shape, value, at::device(device).dtype(type));
  at::Tensor buffer = at::empty(shape, at::device(at::kMeta).dtype(type));
  dry->estimate.add(dry->part.name, static_cast<std::int64_t>(buffer.nbytes()), dry->part.setting,
                    dry->part.kind);
  return buffer;
}

at::Tensor make_buffer(const at::Tensor& values, Device device) {
  at::Tensor buffer = make_buffer(values.sizes(), values.scalar_type(), device);
  if (!buffer.is_meta()) buffer.copy_(values);
  return buffer;
}

Device buffer_device(const at::Tensor& buffer) {
  const DryRun* const dry = DryRun::innermost;
  return dry != nullptr && buffer.is_meta() ? dry->device : buffer.device();
}

void charge_to(std::string name, std::string setting, MemoryEstimate::Kind kind) {
  if (DryRun* const dry = DryRun::innermost) {
    dry->part = {.name = std::move(name), .setting = std::move(setting), .kind = kind};
  }
}

Result<MemoryEstimate> dry_run(Device device, const std::function<Status()>& build) {
  DryRun dry(device);  // NOLINT(misc-const-correctness): make_buffer() changes it
  ML_RETURN_IF_ERROR(guarded(build));
  return dry.estimate;
}

std::int64_t buffer_bytes(Device device, const std::function<void()>& build) {
  DryRun dry(device);  // NOLINT(misc-const-correctness): make_buffer() changes it
  build();
  return dry.estimate.peak();
}

Status check_room(Device device, const std::function<void()>& build, std::string_view what,
                  std::string_view setting) {
  if (DryRun::innermost != nullptr) return ok();
  return check_memory(device, buffer_bytes(device, build), what, setting);
}

}  // namespace ml
