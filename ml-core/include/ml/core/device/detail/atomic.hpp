#pragma once

#include <atomic>
#include <cstdint>

#include <ml/base/host_device.hpp>

// Atomics for kernels. Only integers: their sums do not depend on the order, so reruns agree.
namespace ml {

// Returns the count before.
ML_HOST_DEVICE inline int atomic_count(int& target) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&target, 1);
#else
  return std::atomic_ref(target).fetch_add(1, std::memory_order_relaxed);
#endif
}

// Wraps around, so that adding (new - old) works in either direction.
ML_HOST_DEVICE inline void atomic_add(std::uint64_t& target, std::uint64_t amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(&target), amount);
#else
  std::atomic_ref(target).fetch_add(amount, std::memory_order_relaxed);
#endif
}

ML_HOST_DEVICE inline void atomic_max(std::uint64_t& target, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(&target), value);
#else
  const std::atomic_ref shared(target);
  std::uint64_t seen = shared.load(std::memory_order_relaxed);
  while (seen < value && !shared.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
#endif
}

}  // namespace ml
