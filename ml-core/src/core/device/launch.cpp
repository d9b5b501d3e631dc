#include <ml/core/device/launch.hpp>

#include <vector>

#include <ATen/Parallel.h>

namespace ml::cpu {

void parallel_for(int count, int grain, const std::function<void(int, int)>& body) {
  at::parallel_for(0, count, grain, [&body](std::int64_t begin, std::int64_t end) {
    body(static_cast<int>(begin), static_cast<int>(end));
  });
}

float* scratch(int floats) {
  thread_local std::vector<float> memory;
  if (std::ssize(memory) < floats) memory.resize(floats);
  return memory.data();
}

}  // namespace ml::cpu
