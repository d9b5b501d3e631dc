#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/memory/estimate.hpp>

// The buffers that a trainer keeps, and their memory estimate. Their shapes are written once, where
// they are allocated: a dry run calls that same code, and counts in place of allocating.
namespace ml {

// Filled with `value`. In a dry run it is on ATen's meta device, where it has a shape and no
// memory: views and fill_() work, structs_in() is null, and data_ptr<T>() throws.
at::Tensor make_buffer(at::IntArrayRef shape, at::ScalarType type, Device device, double value = 0);

// A buffer that holds a copy of `values`.
at::Tensor make_buffer(const at::Tensor& values, Device device);

// Where a buffer is, or in a dry run would be.
Device buffer_device(const at::Tensor& buffer);

// In a dry run, counts the buffers that follow as this part of the estimate.
void charge_to(std::string name, std::string setting,
               MemoryEstimate::Kind kind = MemoryEstimate::Kind::kFixed);

// The buffers that `build` makes for `device`, on this thread. None may outlive the call.
Result<MemoryEstimate> dry_run(Device device, const std::function<Status()>& build);

// Their sum, for a `build` that cannot fail.
std::int64_t buffer_bytes(Device device, const std::function<void()>& build);

// check_memory() for the buffers of `build`. In a dry run there is always room.
Status check_room(Device device, const std::function<void()>& build, std::string_view what,
                  std::string_view setting);

}  // namespace ml
