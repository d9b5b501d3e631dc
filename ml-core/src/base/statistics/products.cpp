#include "base/statistics/products.hpp"

#include <algorithm>
#include <cstddef>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/statistics/products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ml::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void vector_add_products(const float* column, const float* others, std::span<double> sums) {
  const hn::CappedTag<float, kBlockRows / 2> tag;
  const std::size_t lanes = hn::Lanes(tag);
  for (double& sum : sums) {
    auto even = hn::Zero(tag);
    auto odd = hn::Zero(tag);
    for (std::size_t row = 0; row < kBlockRows; row += 2 * lanes) {
      even = hn::MulAdd(hn::LoadU(tag, column + row), hn::LoadU(tag, others + row), even);
      odd = hn::MulAdd(hn::LoadU(tag, column + row + lanes), hn::LoadU(tag, others + row + lanes),
                       odd);
    }
    sum += hn::GetLane(hn::SumOfLanes(tag, hn::Add(even, odd)));
    others += kBlockRows;
  }
}

void vector_combine_columns(const float* columns, std::span<const float> weights, float* sum) {
  const hn::CappedTag<float, kBlockRows> tag;
  std::fill_n(sum, kBlockRows, 0.0F);
  for (const float weight : weights) {
    for (std::size_t row = 0; row < kBlockRows && weight != 0; row += hn::Lanes(tag)) {
      hn::StoreU(hn::MulAdd(hn::Set(tag, weight), hn::LoadU(tag, columns + row),
                            hn::LoadU(tag, sum + row)),
                 tag, sum + row);
    }
    columns += kBlockRows;
  }
}

}  // namespace
}  // namespace ml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ml {

HWY_EXPORT(vector_add_products);
HWY_EXPORT(vector_combine_columns);

void add_products(const float* column, const float* others, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(vector_add_products)(column, others, sums);
}

void combine_columns(const float* columns, std::span<const float> weights, float* sum) {
  HWY_DYNAMIC_DISPATCH(vector_combine_columns)(columns, weights, sum);
}

}  // namespace ml
#endif
