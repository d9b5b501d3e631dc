#include "base/statistics/sums.hpp"

#include <algorithm>
#include <cstddef>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/statistics/sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ml::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

Sums vector_sums_around(double centre, std::span<const double> values) {
  const hn::ScalableTag<double> tag;
  auto distances = hn::Zero(tag);
  auto squares = hn::Zero(tag);
  auto loss_squares = hn::Zero(tag);
  const std::size_t whole = values.size() / hn::Lanes(tag) * hn::Lanes(tag);
  for (std::size_t i = 0; i < whole; i += hn::Lanes(tag)) {
    const auto value = hn::LoadU(tag, &values[i]);
    const auto distance = hn::Sub(value, hn::Set(tag, centre));
    const auto loss = hn::Min(value, hn::Zero(tag));
    distances = hn::Add(distances, distance);
    squares = hn::MulAdd(distance, distance, squares);
    loss_squares = hn::MulAdd(loss, loss, loss_squares);
  }

  Sums sums{hn::GetLane(hn::SumOfLanes(tag, distances)), hn::GetLane(hn::SumOfLanes(tag, squares)),
            hn::GetLane(hn::SumOfLanes(tag, loss_squares))};
  for (const double value : values.subspan(whole)) {
    const double loss = std::min(value, 0.0);
    sums.distances += value - centre;
    sums.squares += (value - centre) * (value - centre);
    sums.loss_squares += loss * loss;
  }
  return sums;
}

}  // namespace
}  // namespace ml::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ml {

HWY_EXPORT(vector_sums_around);

Sums sums_around(double centre, std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(vector_sums_around)(centre, values);
}

}  // namespace ml
#endif
