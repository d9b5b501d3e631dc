#pragma once

#include <ml/core/training/execution.hpp>

namespace ml::cuda {

// Where, and in which type, a product runs.
struct Card {
  void* stream;
  Precision precision;
  int multiprocessors;
  int shared_bytes;  // the most that one block may have
  bool is_hopper;    // and the build has machine code for sm_90a
};

}  // namespace ml::cuda
