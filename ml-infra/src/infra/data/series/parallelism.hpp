#pragma once

#include <algorithm>
#include <cstddef>
#include <thread>

namespace ml::data {

// How the work of parsing is shared out. The result does not depend on it.
struct Parallelism {
  // One thread reads the file and joins the blocks, and it keeps no more than eight busy.
  std::size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  std::size_t block_bytes = 2U << 20U;
};

}  // namespace ml::data
