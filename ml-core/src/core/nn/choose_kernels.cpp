// The one place that picks a dense network's kernel family.
#include <array>
#include <optional>
#include <string_view>

#include <ml/base/build.hpp>
#include <ml/core/nn/detail/card.hpp>
#include <ml/core/nn/detail/fused_network.hpp>

#include "core/nn/cuda/generic/narrow_plan.hpp"
#include "core/nn/cuda/sm90/sm90.hpp"

namespace ml {
namespace {

constexpr std::array kFastestFirst = {Kernels::kPerceptron, Kernels::kNarrow, Kernels::kPaths,
                                      Kernels::kSm90, Kernels::kTiled};

// What the family needs and does not have.
std::optional<std::string_view> unmet_need(Kernels kernels, [[maybe_unused]] const Network& network,
                                           Precision precision, Device device,
                                           [[maybe_unused]] bool has_perceptron_learner) {
  if (kernels == Kernels::kGeneric) return std::nullopt;
  if (kernels == Kernels::kAten) return "the path 'reference' or 'graph'";
  if (kernels == Kernels::kTiled) {
    if (device.is_cpu() && precision == Precision::kFp32) return std::nullopt;
    return "a CPU, and products in fp32";
  }
  if (kernels == Kernels::kNarrow) {
    if constexpr (kBuiltWithCuda) {
      if (device.is_cuda() && precision != Precision::kFp32 && cuda::fits_narrow(network) &&
          cuda::card_of(device, precision).shared_bytes >= cuda::NarrowNetwork::kSharedBytes)
        return std::nullopt;
    }
    return "a GPU from Ampere on, products in bf16 or fp16, and one or two hidden layers of at "
           "most 64 with 64 inputs and 16 outputs";
  }
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda() && cuda::card_of(device, precision).uses_wgmma) {
      if (kernels == Kernels::kPaths && !cuda::fits_paths(network)) {
        return "a trunk and heads with at most 6 stages, 6 heads and a width of 256";
      }
      if (kernels == Kernels::kPerceptron &&
          !(has_perceptron_learner && cuda::fits_perceptron(network))) {
        return "PPO with two hidden layers of at most 256, 88 inputs and 15 actions";
      }
      return std::nullopt;
    }
  }
  return "a Hopper GPU, a build for sm_90a, and products in bf16 or fp16";
}

}  // namespace

Result<Kernels> choose_kernels(Kernels asked, const Network& network, Precision precision,
                               Device device, bool has_perceptron_learner) {
  const auto need_of = [&](Kernels kernels) {
    return unmet_need(kernels, network, precision, device, has_perceptron_learner);
  };
  if (asked != Kernels::kAuto) {
    const std::optional<std::string_view> need = need_of(asked);
    if (!need) return asked;
    return error(ErrorKind::kConfiguration, "the kernels '", name_of(asked),
                 "' cannot run: they need ", *need);
  }
  for (const Kernels kernels : kFastestFirst) {
    if (!need_of(kernels)) return kernels;
  }
  return Kernels::kGeneric;
}

}  // namespace ml
