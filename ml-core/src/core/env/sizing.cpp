#include <ml/core/env/sizing.hpp>

#include <algorithm>

namespace ml {

int collector_size(const Capabilities& card, std::int64_t bytes_per_environment) {
  const std::int64_t busy = std::int64_t{card.processors} * 2 * 32;
  const std::int64_t fitting = card.free_bytes * 15 / 100 / bytes_per_environment;
  return static_cast<int>(std::clamp<std::int64_t>(std::min(busy, fitting) / 256 * 256, 128, 8192));
}

}  // namespace ml
