#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <vector>

#include <ml/core/device/graph.hpp>
#include <ml/core/tensor/ops.hpp>

#include "bench.hpp"

namespace ml::bench {

inline at::Tensor noise(at::IntArrayRef shape, float low, float high, Device device, int draw = 0) {
  return random_uniform(shape, low, high, Random(0, Stream::kUser), draw).to(device);
}

// The median time of one of the `count` steps that a call takes. The first call warms up.
inline Result<double> median_us(const std::function<Status()>& call, int count, Device device,
                                double seconds) {
  std::vector<double> times;
  for (double spent = 0; times.size() < 4 || spent < seconds;) {
    const auto start = Clock::now();
    ML_RETURN_IF_ERROR(call());
    synchronize(device);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    if (times.size() > 1) spent += times.back();
  }
  std::sort(times.begin() + 1, times.end());
  return std::round(times[(times.size() + 1) / 2] * 1e8 / count) / 100;
}

// On CUDA a graph holds 20 steps, as the peer's does, and 10 replays are timed together.
inline Result<double> replayed_us(const std::function<Status()>& step, Device device,
                                  double seconds) {
  const auto [steps, replays] = device.is_cuda() ? std::pair(20, 10) : std::pair(1, 1);
  Status status;
  const Step graph = captured(device, [&, count = steps] {
    for (int done = 0; done < count; ++done) status.Update(step());
  });
  const auto call = [&, count = replays] {
    for (int done = 0; done < count; ++done) graph();
    return status;
  };
  return median_us(call, steps * replays, device, seconds);
}

}  // namespace ml::bench
