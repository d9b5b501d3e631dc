#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include <ATen/Parallel.h>

namespace ml {

// Calls `job` with each index below `count` on LibTorch's threads, of which a study's worker has
// one. Threads differ in speed, so each takes the next index when it is free.
inline void on_each_thread(int count, const std::function<void(int)>& job) {
  std::atomic<int> next = 0;
  at::parallel_for(0, count, 1, [&](std::int64_t /*first*/, std::int64_t /*end*/) {
    for (int index = next++; index < count; index = next++) job(index);
  });
}

}  // namespace ml
