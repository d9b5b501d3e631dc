#pragma once

#include <stdexcept>
#include <utility>

#include <ml/base/status.hpp>

namespace ml::test {

// The value, or a failed test that shows the error's message.
template <class T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(message_of(result.status()));
  return *std::move(result);
}

inline void must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(message_of(status));
}

}  // namespace ml::test
