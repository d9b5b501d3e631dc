#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>

#include <ml/base/host_device.hpp>

// Before a loop: lets a GPU thread overlap the reads of that many turns. A 1 keeps a short loop
// small, which in a kernel of a few microseconds matters more.
#ifdef __CUDA_ARCH__
#define ML_UNROLL(turns) _Pragma(ML_DETAIL_TEXT(unroll turns))
#define ML_DETAIL_TEXT(text) #text
#else
#define ML_UNROLL(turns)
#endif

namespace ml {

// On a GPU its own instruction, which is within a few units of the last place for a softmax.
ML_HOST_DEVICE inline float fast_exp(float x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  return std::exp(x);
#endif
}

// A kernel whose items are each worked on by a workgroup of threads, with scratch memory to share:
//
//   static constexpr int kThreads = 128;  // in a workgroup: 32, or a multiple of it
//   static constexpr int kLanes = 32;     // in each subgroup: 32, or a smaller power of two
//   int scratch_floats() const;
//   template <class Workgroup>
//   ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* scratch) const;
//
// On the CPU the workgroup is SingleThread, so the code that CI checks is the code that the GPU
// runs.
template <class Kernel>
concept WorkgroupKernel = requires(const Kernel& kernel) {
  Kernel::kThreads;
  Kernel::kLanes;
  { kernel.scratch_floats() } -> std::same_as<int>;
};

// The indices first, first + stride, ... below last, for a range-based for.
// A short range is never unrolled.
template <int kStride, bool kShort = false>
struct Indices {
  struct Cursor {
    int index;
    ML_HOST_DEVICE int operator*() const { return index; }
    ML_HOST_DEVICE void operator++() {
      index += kStride;
#ifdef __CUDA_ARCH__
      if constexpr (kShort) asm("" : "+r"(index));
#endif
    }
    ML_HOST_DEVICE bool operator!=(Cursor end) const { return index < end.index; }
  };
  int first;
  int last;
  ML_HOST_DEVICE Cursor begin() const { return {first}; }
  ML_HOST_DEVICE Cursor end() const { return {last}; }
};

// A workgroup of one thread. It defines what every workgroup offers.
struct SingleThread {
  // This thread's share of [0, count) when that is split among all the workgroup's threads, among
  // its subgroups, or among the lanes of one subgroup.
  static Indices<1> each(int count) { return {0, count}; }
  static Indices<1> each_subgroup(int count) { return {0, count}; }
  static Indices<1> each_lane(int count) { return {0, count}; }

  // True for one thread of the workgroup, and for one lane of each subgroup.
  static bool leads() { return true; }
  static bool leads_subgroup() { return true; }

  // Combine a value over a subgroup's lanes, in a fixed order. Every lane calls and gets the
  // result.
  static float sum(float value) { return value; }
  static float max(float value) { return value; }

  // The same over all the workgroup's threads, with a number of scratch memory for each subgroup.
  static float sum_all(float value, float* /*scratch*/) { return value; }
  static float max_all(float value, float* /*scratch*/) { return value; }

  // Starts to copy `count` numbers into scratch memory; they have arrived after the next sync().
  // Both addresses and `count` are multiples of 4 numbers.
  static void fetch(float* scratch, const float* source, int count) {
    std::memcpy(scratch, source, sizeof(float) * count);
  }

  // Waits for the whole workgroup, and makes what it wrote visible to it.
  static void sync() {}

  // Lays `kRadix` weights end to end, and returns the one that covers `position`, which becomes
  // the position within it. Needs subgroups of 32 lanes, and a position below the total.
  static constexpr int kRadix = 32;
  static int locate(const std::uint64_t* weights, std::uint64_t& position) {
    int index = 0;
    while (index < kRadix - 1 && position >= weights[index]) position -= weights[index++];
    return index;
  }

  // The sum of `kRadix` weights. Needs subgroups of 32 lanes.
  static std::uint64_t total(const std::uint64_t* weights) {
    std::uint64_t all = 0;
    for (int index = 0; index < kRadix; ++index) all += weights[index];
    return all;
  }
};

}  // namespace ml
