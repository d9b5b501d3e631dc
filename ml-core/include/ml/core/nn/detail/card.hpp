#pragma once

#include <c10/core/Device.h>

#include <ml/core/device/execution.hpp>

namespace ml::cuda {

// Where, and in which type, a product runs.
struct Card {
  void* stream;
  Precision precision;
  int multiprocessors;
  // As many of them as fall to each run that shares the card. It may decide how work is laid out,
  // but never the order of a sum: a run's result must not depend on the others.
  int share;
  int shared_bytes;  // the most that one block may have
  bool uses_wgmma;   // it is a Hopper, the build has code for sm_90a, and the products are 16-bit
};

// With this thread's current stream.
Card card_of(c10::Device device, Precision precision);

}  // namespace ml::cuda
