#pragma once

#include <exception>
#include <type_traits>

#include <ml/base/status.hpp>

namespace ml {

// The error that an exception from LibTorch, CUDA or an allocator stands for, without a stack dump.
Status to_status(const std::exception& exception);

// Calls a function that returns a Status or a Result, and returns what it throws as an error.
template <class Function>
std::invoke_result_t<Function> guarded(const Function& function) {
  try {
    return function();
  } catch (const std::exception& exception) {
    return to_status(exception);
  }
}

}  // namespace ml
