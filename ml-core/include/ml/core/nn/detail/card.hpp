#pragma once

#include <c10/core/Device.h>

#include <ml/core/device/execution.hpp>

namespace ml::cuda {

// Where, and in which type, a product runs.
struct Card {
  void* stream;
  Precision precision;
  int multiprocessors;
  int shared_bytes;  // the most that one block may have
  bool uses_wgmma;   // it is a Hopper, the build has code for sm_90a, and the products are 16-bit
};

// With this thread's current stream.
Card card_of(c10::Device device, Precision precision);

}  // namespace ml::cuda
