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

// Four vectors of at most 16 lanes fill a block.
using Tag = hn::CappedTag<float, kBlock / 4>;

HWY_INLINE auto load(const float* weights) { return hn::Load(Tag(), weights); }

HWY_INLINE auto load(const std::int8_t* weights) {
  const auto narrow = hn::LoadU(hn::Rebind<std::int8_t, Tag>(), weights);
  return hn::ConvertTo(Tag(), hn::PromoteTo(hn::Rebind<std::int32_t, Tag>(), narrow));
}

template <class Weight>
void multiply_blocks(const Block<Weight>* weight, int input_count,
                     std::span<const Epilogue> epilogue, std::span<const Input> inputs,
                     float* output) {
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag);
  for (const Epilogue& last : epilogue) {
    const auto store = [&](auto sum, std::size_t at) HWY_ATTR {
      hn::StoreU(hn::MulAdd(sum, load(&last.step.values[at]), load(&last.bias.values[at])), tag,
                 output + at);
    };
    for (std::size_t at = 0; at < kBlock; at += 4 * lanes) {
      auto sum0 = hn::Zero(tag);
      auto sum1 = sum0;
      auto sum2 = sum0;
      auto sum3 = sum0;
      for (const Input& input : inputs) {
        const Weight* column = &weight[input.index].values[at];
        const auto value = hn::Set(tag, input.value);
        sum0 = hn::MulAdd(value, load(column), sum0);
        sum1 = hn::MulAdd(value, load(column + lanes), sum1);
        sum2 = hn::MulAdd(value, load(column + 2 * lanes), sum2);
        sum3 = hn::MulAdd(value, load(column + 3 * lanes), sum3);
      }
      store(sum0, at);
      store(sum1, at + lanes);
      store(sum2, at + 2 * lanes);
      store(sum3, at + 3 * lanes);
    }
    weight += input_count;
    output += kBlock;
  }
}

void multiply_fp32(const Block<float>* weight, int input_count, std::span<const Epilogue> epilogue,
                   std::span<const Input> inputs, float* output) {
  multiply_blocks(weight, input_count, epilogue, inputs, output);
}

void multiply_int8(const Block<std::int8_t>* weight, int input_count,
                   std::span<const Epilogue> epilogue, std::span<const Input> inputs,
                   float* output) {
  multiply_blocks(weight, input_count, epilogue, inputs, output);
}

void expectations(const float* logits, std::size_t atoms, const float* shift, const float* support,
                  std::span<float> means) {
  const hn::CappedTag<float, 8> tag;  // so that AVX2 and AVX-512 add in the same order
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

HWY_EXPORT(multiply_fp32);
HWY_EXPORT(multiply_int8);
HWY_EXPORT(expectations);

void multiply(const Block<float>* weight, int input_count, std::span<const Epilogue> epilogue,
              std::span<const Input> inputs, float* output) {
  HWY_DYNAMIC_DISPATCH(multiply_fp32)(weight, input_count, epilogue, inputs, output);
}

void multiply(const Block<std::int8_t>* weight, int input_count, std::span<const Epilogue> epilogue,
              std::span<const Input> inputs, float* output) {
  HWY_DYNAMIC_DISPATCH(multiply_int8)(weight, input_count, epilogue, inputs, output);
}

void expectations(const float* logits, std::size_t atoms, const float* shift, const float* support,
                  std::span<float> means) {
  HWY_DYNAMIC_DISPATCH(expectations)(logits, atoms, shift, support, means);
}

}  // namespace ml::policy_kernels
#endif
