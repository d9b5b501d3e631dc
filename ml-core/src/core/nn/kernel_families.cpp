#include "core/nn/kernel_families.hpp"

#include <algorithm>
#include <memory>

#include <ATen/ATen.h>

#include <ml/base/build.hpp>

#include "core/nn/cuda/generic/narrow_plan.hpp"
#include "core/nn/cuda/generic/streamed_plan.hpp"
#include "core/nn/cuda/sm90/sm90.hpp"

namespace ml {
namespace {

using Inputs = std::span<const at::Tensor>;
using Chains = std::shared_ptr<const ProductChains>;

// A launch for each stage.
template <class Multiply>
FamilyPasses by_stages(const Chains& chains, Multiply multiply) {
  return {.output = chains->output,
          .output_gradient = chains->output_gradient,
          .forward = [=](Inputs) { std::ranges::for_each(chains->forward.stages, multiply); },
          .backward =
              [=] {
                std::ranges::for_each(chains->backward.stages, multiply);
                multiply(chains->weight_gradients);
              }};
}

// A template, so that a build without CUDA leaves it out.
template <class Operands>
FamilyPasses on_gpu(const Operands& operands, Kernels kernels) {
  if (kernels == Kernels::kNarrow) return cuda::narrow_passes(operands);
  const auto chains = std::make_shared<const ProductChains>(chains_of(operands, kernels));
  const Precision precision = operands.precision;
  const auto multiply = [=](std::span<const Product> all) { cuda::multiply(all, precision); };
  const auto sum_on_hopper = [=] {
    if (!cuda::try_weight_gradients(chains->weight_gradients, precision))
      multiply(chains->weight_gradients);
  };
  FamilyPasses passes = by_stages(chains, multiply);
  if (kernels == Kernels::kPaths) {
    passes.reads_inputs = true;
    passes.forward = [=](Inputs all) { cuda::forward_by_paths(chains->forward, all, precision); };
    passes.backward = [=] {
      cuda::backward_by_paths(chains->backward, precision);
      sum_on_hopper();
    };
  } else if (kernels == Kernels::kSm90) {
    const auto run = [=](const ProductChain& chain) {
      if (!cuda::try_chain(chain, precision)) std::ranges::for_each(chain.stages, multiply);
    };
    passes.forward = [=](Inputs) { run(chains->forward); };
    passes.backward = [=] {
      run(chains->backward);
      sum_on_hopper();
    };
  } else if (precision != Precision::kFp32 && cuda::fits_streamed(operands.network)) {
    const at::Tensor gates = operands.shape.differentiable
                                 ? cuda::make_gates(operands.shape.rows, operands.device)
                                 : at::Tensor();
    passes.reads_inputs = true;
    passes.forward = [=](Inputs all) {
      cuda::forward_streamed(chains->forward, all, gates, precision);
    };
    passes.backward = [=] {
      cuda::backward_streamed(chains->backward, gates, precision);
      multiply(chains->weight_gradients);
    };
  }
  return passes;
}

// A weight gradient has few outputs and a long sum, so a GPU splits the batch to keep itself busy.
// The slices' results should stay in its cache.
int slices_of(int rows, int weights, Kernels kernels) {
  constexpr int kMaxResults = 1 << 22;
  if (kernels == Kernels::kNarrow) return cuda::NarrowNetwork::slices_for(rows);
  // Paths split the trunk's once more.
  const int wanted = rows / (kernels == Kernels::kPaths ? 512 : 256);
  return std::clamp(std::min(wanted, kMaxResults / weights), 1,
                    kernels == Kernels::kGeneric ? 32 : 16);
}

}  // namespace

std::vector<int> gradient_slices(const Network& network, int rows, Kernels kernels, Device device) {
  std::vector<int> slices = gradient_parts(network, kernels);
  if (!device.is_cuda()) return slices;
  for (int& count : slices) count *= slices_of(rows, network.mean_size(), kernels);
  return slices;
}

FamilyPasses passes_of(const ProductOperands& operands, Kernels kernels) {
  if constexpr (kBuiltWithCuda) {
    if (operands.device.is_cuda()) return on_gpu(operands, kernels);
  }
  return by_stages(std::make_shared<const ProductChains>(chains_of(operands, kernels)),
                   [](std::span<const Product> all) { cpu::multiply(all); });
}

}  // namespace ml
