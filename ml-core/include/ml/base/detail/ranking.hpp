#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>

// The one order in which values are ranked: by the top-K kernel, and by a portfolio on the host.
namespace ml::ranking {

// A larger value has a larger key, and at a tie the lower index has. That of a NaN is 0.
using Key = std::uint64_t;

ML_HOST_DEVICE inline Key key_of(float value, int index) {
  const auto bits = std::bit_cast<std::uint32_t>(value == 0 ? 0.0F : value);
  const std::uint32_t ordered = value < 0 ? ~bits : bits | 0x80000000U;
  return std::isnan(value) ? 0 : (Key{ordered} << 32U) | ~static_cast<std::uint32_t>(index);
}

// -1 for the key 0.
ML_HOST_DEVICE inline int index_of(Key key) {
  return static_cast<int>(~static_cast<std::uint32_t>(key));
}

}  // namespace ml::ranking
