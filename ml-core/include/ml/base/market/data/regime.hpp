#pragma once

#include <cstdint>

namespace ml {

enum class Regime : std::uint8_t { kRanging, kTrending, kVolatile };

inline constexpr int kRegimes = 3;

}  // namespace ml
