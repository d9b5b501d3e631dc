#pragma once

#include <cstdint>

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <ml/base/host_device.hpp>
#include <ml/core/device/execution.hpp>

namespace ml {

// Four numbers that a GPU thread reads or writes in one access.
template <class T>
struct alignas(4 * sizeof(T)) Quad {
  T at[4];  // NOLINT(modernize-avoid-c-arrays)
};

// Where a kernel writes an input of a matrix product, in that product's precision.
struct Operand {
  void* data = nullptr;
  Precision precision = Precision::kFp32;

  ML_HOST_DEVICE void store(std::int64_t index, float value) const {
    if (precision == Precision::kFp32) {
      static_cast<float*>(data)[index] = value;
    } else if (precision == Precision::kBf16) {
      static_cast<c10::BFloat16*>(data)[index] = value;
    } else {
      static_cast<c10::Half*>(data)[index] = value;
    }
  }

  // `quad` counts in fours.
  ML_HOST_DEVICE void store(std::int64_t quad, const Quad<float>& values) const {
    if (precision == Precision::kFp32) {
      static_cast<Quad<float>*>(data)[quad] = values;
    } else if (precision == Precision::kBf16) {
      store_as<c10::BFloat16>(quad, values);
    } else {
      store_as<c10::Half>(quad, values);
    }
  }

 private:
  template <class T>
  ML_HOST_DEVICE void store_as(std::int64_t quad, const Quad<float>& values) const {
    static_cast<Quad<T>*>(data)[quad] = {values.at[0], values.at[1], values.at[2], values.at[3]};
  }
};

}  // namespace ml
