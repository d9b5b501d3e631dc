#include "base/policy/kernels.hpp"

#include <limits>

// Highway includes this file again for each instruction set, and picks one at run time.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/policy/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ml::policy_kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Four vectors of at most 8 lanes fill a block. Wider ones would only wait for memory.
using Tag = hn::CappedTag<float, kBlock / 4>;

void multiply(const Block* weight, int input_count, std::span<const Block> bias,
              std::span<const Input> inputs, float* output) {
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag);
  for (const Block& start : bias) {
    for (std::size_t at = 0; at < kBlock; at += 4 * lanes) {
      auto sum0 = hn::Load(tag, &start.values[at]);
      auto sum1 = hn::Load(tag, &start.values[at + lanes]);
      auto sum2 = hn::Load(tag, &start.values[at + 2 * lanes]);
      auto sum3 = hn::Load(tag, &start.values[at + 3 * lanes]);
      for (const Input& input : inputs) {
        const float* column = &weight[input.index].values[at];
        const auto value = hn::Set(tag, input.value);
        sum0 = hn::MulAdd(value, hn::Load(tag, column), sum0);
        sum1 = hn::MulAdd(value, hn::Load(tag, column + lanes), sum1);
        sum2 = hn::MulAdd(value, hn::Load(tag, column + 2 * lanes), sum2);
        sum3 = hn::MulAdd(value, hn::Load(tag, column + 3 * lanes), sum3);
      }
      hn::StoreU(sum0, tag, output + at);
      hn::StoreU(sum1, tag, output + at + lanes);
      hn::StoreU(sum2, tag, output + at + 2 * lanes);
      hn::StoreU(sum3, tag, output + at + 3 * lanes);
    }
    weight += input_count;
    output += kBlock;
  }
}

void expectations(const float* logits, std::size_t atoms, const float* shift, const float* support,
                  std::span<float> means) {
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag);
  for (float& mean : means) {
    auto largest = hn::Set(tag, std::numeric_limits<float>::lowest());
    for (std::size_t at = 0; at < atoms; at += lanes) {
      largest = hn::Max(largest, hn::Add(hn::LoadU(tag, logits + at), hn::LoadU(tag, shift + at)));
    }
    largest = hn::MaxOfLanes(tag, largest);

    auto mass = hn::Zero(tag);
    auto moment = hn::Zero(tag);
    for (std::size_t at = 0; at < atoms; at += lanes) {
      const auto logit = hn::Add(hn::LoadU(tag, logits + at), hn::LoadU(tag, shift + at));
      // e^-60 is lost in the sum anyway, and much smaller weights would be slow subnormals.
      const auto weight = hn::Exp(tag, hn::Max(hn::Sub(logit, largest), hn::Set(tag, -60.0F)));
      mass = hn::Add(mass, weight);
      moment = hn::MulAdd(weight, hn::LoadU(tag, support + at), moment);
    }
    mean = hn::GetLane(hn::SumOfLanes(tag, moment)) / hn::GetLane(hn::SumOfLanes(tag, mass));
    logits += atoms;
  }
}

}  // namespace
}  // namespace ml::policy_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ml::policy_kernels {

HWY_EXPORT(multiply);
HWY_EXPORT(expectations);

void multiply(const Block* weight, int input_count, std::span<const Block> bias,
              std::span<const Input> inputs, float* output) {
  HWY_DYNAMIC_DISPATCH(multiply)(weight, input_count, bias, inputs, output);
}

void expectations(const float* logits, std::size_t atoms, const float* shift, const float* support,
                  std::span<float> means) {
  HWY_DYNAMIC_DISPATCH(expectations)(logits, atoms, shift, support, means);
}

}  // namespace ml::policy_kernels
#endif
