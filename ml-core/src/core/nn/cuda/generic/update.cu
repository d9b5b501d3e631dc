#include <ml/core/device/launch.cuh>

#include "core/nn/cuda/generic/update.hpp"

namespace ml::cuda {
namespace {

using Block = Workgroup<kUpdateThreads, 32>;

// Quicker than Block::sum_all, since `scratch` is used only once.
__device__ float sum_over_block(float value, float* scratch) {
  static_assert(kUpdateThreads == 128);
  value = Block::sum(value);
  if (Block::leads_subgroup()) scratch[threadIdx.x / 32] = value;
  __syncthreads();
  return (scratch[0] + scratch[1]) + (scratch[2] + scratch[3]);
}

struct Collect {
  CollectGradient collect;
  float* squares;
};

template <bool kShared>
__global__ void __launch_bounds__(kUpdateThreads, 5)
    collect_gradient(const __grid_constant__ Runs<kShared, Collect> runs) {
  __shared__ float scratch[kUpdateThreads / 32];
  if (!runs.takes_part()) return;
  const auto& [collect, squares] = runs.own();
  await_earlier_kernels();
  const int quad = static_cast<int>(blockIdx.x * kUpdateThreads + threadIdx.x);
  const float sum = sum_over_block(quad < collect.weight_quads ? collect(quad) : 0, scratch);
  if (Block::leads()) squares[blockIdx.x] = sum;
}

// Four parameters, with all that Adam keeps of them.
struct Elements {
  Quad<float> gradient;
  Quad<float> parameter;
  Quad<float> first;
  Quad<float> second;
  Quad<float> average;

  __device__ static Quad<float> quad_of(const float* values, int quad) {
    return values != nullptr ? reinterpret_cast<const Quad<float>*>(values)[quad] : Quad<float>{};
  }

  // All but the gradient.
  __device__ static Elements read(const TakeStep& take, int quad) {
    return {{},
            quad_of(take.parameters, quad),
            quad_of(take.first_moments, quad),
            quad_of(take.second_moments, quad),
            quad_of(take.averages, quad)};
  }

  __device__ float value(int i, bool of_average) const {
    return of_average ? +average.at[i] : +parameter.at[i];
  }

  __device__ void update(const TakeStep& take, const AdamState& state, int quad) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const TakeStep::Element next = take.after(
          {gradient.at[i], parameter.at[i], first.at[i], second.at[i], average.at[i]}, state);
      parameter.at[i] = next.parameter;
      first.at[i] = next.first;
      second.at[i] = next.second;
      average.at[i] = next.average;
    }
    const auto write = [quad](float* values, const Quad<float>& four) {
      if (values != nullptr) reinterpret_cast<Quad<float>*>(values)[quad] = four;
    };
    write(take.parameters, parameter);
    write(take.first_moments, first);
    write(take.second_moments, second);
    write(take.averages, average);
  }
};

__device__ float sum_of_squares(const DecideStep& decide, float* scratch) {
  constexpr int kAtOnce = 5;
  float sum = 0;
#pragma unroll 1
  for (int first = threadIdx.x; first < decide.chunks; first += kAtOnce * kUpdateThreads) {
#pragma unroll
    for (int chunk = first, i = 0; i < kAtOnce; ++i, chunk += kUpdateThreads) {
      sum += chunk < decide.chunks ? decide.squares[chunk] : 0;
    }
  }
  return sum_over_block(sum, scratch);
}

// Every block comes to the same decision, and the last to have read the old state writes the new.
template <bool kShared>
__global__ void __launch_bounds__(kUpdateThreads, 5)
    update_network(const __grid_constant__ Runs<kShared, Update> runs) {
  __shared__ float scratch[kUpdateThreads / 32];
  if (!runs.takes_part()) return;
  const Update& update = runs.own();
  const DecideStep& decide = update.decide;
  const PrepareOperands& next = update.next;
  const int own = static_cast<int>(blockIdx.x * kUpdateThreads + threadIdx.x);
  const int quad = min(own, next.weight_quads - 1);
  const LayerTable::Entry& layer = next.layers.containing(quad);
  const bool is_noisy = layer.sigmas >= 0;
  const int sigma_quad = layer.sigmas + quad - layer.means;

  // The kernel before lets this one start once all before that are done, and writes none of this.
  AdamState decided = *decide.state;
  float scale = *decide.loss_scale;
  Elements means = Elements::read(update.take, quad);
  Elements sigmas = is_noisy ? Elements::read(update.take, sigma_quad) : Elements{};
  Quad<float> noises[PrepareOperands::kMaxPasses] = {};
#pragma unroll
  for (int pass = 0; pass < PrepareOperands::kMaxPasses; ++pass) {
    if (is_noisy && pass < next.passes)
      noises[pass] = noise_of(layer, quad, next.sources[pass].noise);
  }
  const AdamState plan = decide.planned(decided);
  asm volatile("" ::"f"(plan.step_size), "f"(plan.root_correction));
  await_earlier_kernels();

  const bool is_paused = *decide.paused != 0;
  means.gradient = Elements::quad_of(update.take.gradients, quad);
  if (is_noisy) sigmas.gradient = Elements::quad_of(update.take.gradients, sigma_quad);
  decide.advance(decided, scale, is_paused, sum_of_squares(decide, scratch), plan);
  const int earlier_readers = Block::leads() ? atomicAdd(update.readers, 1) : -1;

  if (own == quad && decided.is_taken) {
    means.update(update.take, decided, quad);
    if (is_noisy) sigmas.update(update.take, decided, sigma_quad);
  }
#pragma unroll
  for (int pass = 0; pass < PrepareOperands::kMaxPasses; ++pass) {
    if (pass >= next.passes || own != quad) break;
    const PrepareOperands::Source& source = next.sources[pass];
    const bool is_average = static_cast<const void*>(source.parameters) == update.take.averages;
    Quad<float> weights;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      weights.at[i] = means.value(i, is_average) + sigmas.value(i, is_average) * noises[pass].at[i];
    }
    next.weights.store(pass * next.weight_quads + quad, weights);
  }

  if (earlier_readers == static_cast<int>(gridDim.x) - 1) {
    *decide.state = decided;
    *decide.loss_scale = scale;
    *update.readers = 0;
  }
}

}  // namespace

void launch_collect(void* stream, const CollectGradient& collect, float* squares) {
  enqueue(Forms{collect_gradient<false>, collect_gradient<true>}, stream,
          ceil_div(collect.weight_quads, kUpdateThreads), kUpdateThreads, 0,
          Collect{collect, squares});
}

void launch_update(void* stream, const Update& update) {
  enqueue(Forms{update_network<false>, update_network<true>}, stream,
          ceil_div(update.next.weight_quads, kUpdateThreads), kUpdateThreads, 0, update);
}

}  // namespace ml::cuda
