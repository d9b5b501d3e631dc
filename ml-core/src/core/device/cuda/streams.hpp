#pragma once

#include <cstdint>

#include <c10/cuda/CUDAStream.h>

#include <ml/core/device/device.hpp>

namespace ml::cuda {

enum class Role : std::uint8_t { kMain, kSide, kDeferred };

// A stream that is this thread's alone while it lives. Those of LibTorch's pool are handed out in
// turn, so another thread's work could land in a capture.
c10::cuda::CUDAStream own_stream(Device device, Role role);

}  // namespace ml::cuda
