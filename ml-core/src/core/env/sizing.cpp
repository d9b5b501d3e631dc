#include <ml/core/env/detail/sizing.hpp>

#include <algorithm>
#include <bit>

namespace ml {

int collector_size(const Capabilities& card, std::int64_t bytes_per_environment) {
  const std::int64_t busy = std::int64_t{card.processors} * 2 * 32;
  const std::int64_t fitting = card.free_bytes * 15 / 100 / bytes_per_environment;
  return static_cast<int>(std::clamp<std::int64_t>(std::min(busy, fitting) / 256 * 256, 128, 8192));
}

int environments_for(Device device, std::int64_t steps, std::int64_t min_steps_each) {
  // 128 steps of experience and the activations of acting, for a market's state and a wide network.
  constexpr std::int64_t kBytesEach = std::int64_t{64} * 1024;
  constexpr int kOnCpu = 256;
  const int liked = device.is_cuda() ? collector_size(capabilities_of(device), kBytesEach) : kOnCpu;
  const auto fitting =
      static_cast<std::uint64_t>(std::max<std::int64_t>(steps / min_steps_each, 32));
  return static_cast<int>(std::min<std::uint64_t>(liked, std::bit_floor(fitting)));
}

}  // namespace ml
