// A warp takes one branch of one row, and lane i its atoms i and 32 + i.
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <ml/core/device/launch.cuh>

#include "dqn/learner/cuda/categorical_warps.hpp"

namespace ml::dqn {
namespace {

using Warp = cuda::Workgroup<32, 32>;

constexpr int kStride = kMaxWarpAtoms + 16;  // keeps two actions' atoms in different banks
constexpr int kWarpFloats = kMaxWarpActions * kStride;

__device__ int lane() { return static_cast<int>(threadIdx.x % 32); }
__device__ int atom(int half) { return lane() + 32 * half; }

// One action's logits, and -inf past the last atom.
struct Atoms {
  float at[2];

  // Makes them log-probabilities.
  __device__ void normalize() {
    const float top = Warp::max(fmaxf(at[0], at[1]));
    const float log_mass = logf(Warp::sum(fast_exp(at[0] - top) + fast_exp(at[1] - top)));
    for (float& logit : at) logit = logit - top - log_mass;
  }
};

// A branch's part of a row of outputs, for up to kActions actions.
template <int kActions>
class BranchAtoms {
 public:
  template <class Output>
  __device__ BranchAtoms(const RowLayout& layout, const RowLayout::Branch& branch,
                         const Output* row)
      : size_(branch.size) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const bool exists = atom(half) < layout.points;
      const Output* own = row + branch.column + atom(half);
      const auto read = [](bool is_there, const Output* place) {
        return is_there ? *place : Output(0.0F);
      };
      const float value = read(exists && layout.dueling, row + atom(half));
      shift_[half] = exists ? value : -INFINITY;
#pragma unroll
      for (int choice = 0; choice < kActions; ++choice) {
        advantages_[choice][half] = read(exists && choice < size_, own + choice * layout.points);
      }
    }
  }

  // `centring` is the share of each advantage in the mean that dueling takes.
  __device__ void duel(float centring) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float sum = 0;
      for (const auto& advantage : advantages_) sum += advantage[half];
      shift_[half] -= sum * centring;
    }
  }

  __device__ Atoms of(int action) const {
    Atoms atoms{{advantages_[0][0], advantages_[0][1]}};
#pragma unroll
    for (int choice = 1; choice < kActions; ++choice) {
      if (choice == action) atoms = {{advantages_[choice][0], advantages_[choice][1]}};
    }
    return {{atoms.at[0] + shift_[0], atoms.at[1] + shift_[1]}};
  }

  // For best_action().
  __device__ void write(float* scratch) const {
#pragma unroll
    for (int n = 0; n < 2 * kActions; ++n) {
      scratch[n / 2 * kStride + atom(n % 2)] = advantages_[n / 2][n % 2] + shift_[n % 2];
    }
  }

 private:
  int size_;
  float shift_[2];
  float advantages_[kActions][2];
};

// As RowLayout::score and best, of the `size` actions in `scratch`. Each goes to four lanes, which
// are told whether it is legal.
__device__ int best_action(const float* scratch, int size, bool is_legal) {
  __syncwarp();
  Quad<float> logits[4];
  float top = -INFINITY;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    logits[i] = reinterpret_cast<const Quad<float>*>(scratch + min(lane() / 4, size - 1) *
                                                                   kStride)[4 * i + lane() % 4];
    for (const float logit : logits[i].at) top = fmaxf(top, logit);
  }
  __syncwarp();
  for (int distance : {1, 2}) top = fmaxf(top, __shfl_xor_sync(~0U, top, distance));
  float mass = 0;
  float moment = 0;
#pragma unroll
  for (int n = 0; n < 16; ++n) {
    const float weight = fast_exp(logits[n / 4].at[n % 4] - top);
    mass += weight;
    moment = fmaf(weight, static_cast<float>(n / 4 * 16 + n % 4), moment);
  }
  moment += mass * static_cast<float>(lane() % 4 * 4);
  for (int distance : {1, 2}) {
    mass += __shfl_xor_sync(~0U, mass, distance);
    moment += __shfl_xor_sync(~0U, moment, distance);
  }
  // A score is not negative, so its bits are in its order. One that is no number counts as 0.
  const int rank = is_legal ? __float_as_int(fmaxf(__fdividef(moment, mass), 0)) : -1;
  int highest = rank;
  for (int distance : {4, 8, 16}) highest = max(highest, __shfl_xor_sync(~0U, highest, distance));
  return (__ffs(__ballot_sync(~0U, rank == highest)) - 1) / 4;
}

// Calls body(a constant that is at least `size`), so that a small branch takes few instructions.
template <class Body>
__device__ __forceinline__ void sized(int size, Body body) {
  if (size <= 3) return body(std::integral_constant<int, 3>{});
  if (size <= 5) return body(std::integral_constant<int, 5>{});
  body(std::integral_constant<int, kMaxWarpActions>{});
}

__device__ float centring_of(const RowLayout& layout, const RowLayout::Branch& branch) {
  return layout.dueling ? __frcp_rn(static_cast<float>(branch.size)) : 0;
}

// Of the action that best_action gives to this lane.
__device__ bool is_legal(const RowLayout::Branch& branch, const std::uint8_t* row_mask) {
  return lane() / 4 < branch.size && row_mask[branch.first_action + lane() / 4] != 0;
}

struct GreedyWork {
  const void* outputs;
  ChooseGreedy<CategoricalHead> kernel;
};

// A block is a row, in both kernels.
template <bool kShared, class Output>
__global__ void choose_greedy(const __grid_constant__ cuda::Runs<kShared, GreedyWork> runs) {
  extern __shared__ __align__(16) float warps_scratch[];
  if (!runs.takes_part()) return;
  const void* const outputs = runs.own().outputs;
  const ChooseGreedy<CategoricalHead>& kernel = runs.own().kernel;
  const RowLayout& layout = kernel.layout;
  const std::int64_t row = blockIdx.x;
  const int index = static_cast<int>(threadIdx.x / 32);
  const RowLayout::Branch branch = layout.branches[index];
  float* const scratch = warps_scratch + index * kWarpFloats;
  cuda::await_earlier_kernels();
  const bool legal = is_legal(branch, kernel.mask + row * layout.actions);
  sized(branch.size, [&](auto actions) {
    BranchAtoms<actions.value> atoms(layout, branch,
                                     static_cast<const Output*>(outputs) + row * layout.width);
    atoms.duel(centring_of(layout, branch));
    atoms.write(scratch);
  });
  const int best = best_action(scratch, branch.size, legal);
  if (lane() == 0) kernel.action[row * layout.branch_count + index] = best;
}

// A warp's scratch memory holds, after the choice: the target, the slopes, and the error.
enum Place { kTarget = 0, kSlopes = 128, kError = 192 };

// As Support::project, the other way round: each atom adds its mass to the two that it lands
// between. They add integers, so the order does not matter.
constexpr float kWhole = 0x1p30F;

__device__ void project(const Support& support, const Atoms& log_p, float reward, float discount,
                        unsigned* masses) {
  const float offset = (reward + (discount - 1) * support.lowest) / support.spacing;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float place = fminf(fmaxf(offset + discount * static_cast<float>(atom(half)), 0),
                              static_cast<float>(support.atoms - 1));
    const float below = floorf(place);
    const float mass = kWhole * fast_exp(log_p.at[half]);
    unsigned* const two = masses + static_cast<int>(below);
    if (atom(half) >= support.atoms) continue;
    atomicAdd(two, __float2uint_rn(mass * (1 - (place - below))));
    atomicAdd(two + 1, __float2uint_rn(mass * (place - below)));
  }
}

struct LossWork {
  const void* outputs;
  Loss<CategoricalHead> loss;
  ChooseGreedy<CategoricalHead> choose;
};

// With 80 registers, 1,024 rows of three branches are all on an H100 at once.
template <bool kShared, class Output, class T>
__global__ void __maxnreg__(80)
    measure_loss(const __grid_constant__ cuda::Runs<kShared, LossWork> runs) {
  extern __shared__ __align__(16) float warps_scratch[];
  if (!runs.takes_part()) return;
  const void* const outputs = runs.own().outputs;
  const Loss<CategoricalHead>& loss = runs.own().loss;
  const ChooseGreedy<CategoricalHead>& choose = runs.own().choose;
  const RowLayout& layout = loss.layout;
  const std::int64_t row = blockIdx.x;
  const int index = static_cast<int>(threadIdx.x / 32);
  const RowLayout::Branch branch = layout.branches[index];
  const float centring = centring_of(layout, branch);
  const float branch_share = __frcp_rn(static_cast<float>(layout.branch_count));
  float* const scratch = warps_scratch + index * kWarpFloats;
  const auto over_branches = [&](int place) {
    return loss.sum_over_branches(warps_scratch + place, kWarpFloats);
  };
  const auto row_of = [&](int pass) {
    return static_cast<const Output*>(outputs) +
           (std::int64_t{pass} * loss.rows + row) * layout.width;
  };
  const bool acts = choose.rows > 0;
  cuda::await_earlier_kernels();

  const int taken = loss.action[row * layout.branch_count + index];
  const float reward = loss.reward[row];
  const float discount = loss.discount[row];
  const float weight = loss.weight[row];
  const float loss_scale = *loss.loss_scale;
  const bool legal = is_legal(branch, loss.next_mask + row * layout.actions);
  const bool legal_to_choose = acts && is_legal(branch, choose.mask + row * layout.actions);
  Atoms learned;
  Atoms next;
  sized(branch.size, [&](auto actions) {
    using Branch = BranchAtoms<actions.value>;
    Branch choosing(layout, branch, row_of(loss.passes - 1));
    Branch scoring(layout, branch, row_of(1));
    Branch learning(layout, branch, row_of(0));
    const auto best_of = [&](Branch& atoms, bool is_legal) {
      atoms.duel(centring);
      atoms.write(scratch);
      return best_action(scratch, branch.size, is_legal);
    };
    learning.duel(centring);
    learned = learning.of(taken);
    Branch acting(layout, branch, row_of(acts ? loss.passes : 0));
    scoring.duel(centring);
    next = scoring.of(best_of(choosing, legal));
    if (!acts) return;
    const int best = best_of(acting, legal_to_choose);
    if (lane() == 0) choose.action[row * layout.branch_count + index] = best;
  });
  const float factor = weight * loss_scale * loss.row_share * branch_share;
  learned.normalize();
  next.normalize();
  for (int half : {0, 1}) scratch[kTarget + atom(half)] = 0;
  __syncwarp();
  project(loss.head.support, next, reward, discount,
          reinterpret_cast<unsigned*>(scratch + kTarget));
  __syncwarp();
  // The integers would hide a distribution that is not a number, and the clamps such a reward.
  const float unless_broken = 0 * (fast_exp(next.at[0]) + fast_exp(next.at[1]));
  float targets[2];
  for (int half : {0, 1}) {
    const auto mass = static_cast<float>(__float_as_uint(scratch[kTarget + atom(half)]));
    targets[half] = mass * (1 / kWhole) + unless_broken;
  }
  if (loss.shares_target) {
    for (int half : {0, 1}) scratch[kTarget + atom(half)] = targets[half];
    __syncthreads();
    for (int half : {0, 1}) targets[half] = branch_share * over_branches(kTarget + atom(half));
  }

  T* const gradient = static_cast<T*>(loss.gradient.data) + row * layout.width;
  float error = 0;
  float slopes[2];
  for (int half : {0, 1}) {
    const float log_p = learned.at[half];
    scratch[kSlopes + atom(half)] = slopes[half] = factor * (fast_exp(log_p) - targets[half]);
    error -= targets[half] * (log_p < loss.head.log_floor ? loss.head.log_floor : log_p);
  }
  T* advantages = gradient + branch.column + lane();
#pragma unroll 1
  for (int choice = 0; choice < branch.size; ++choice, advantages += layout.points) {
    const float share = choice == taken ? 1 - centring : -centring;
    for (int half : {0, 1}) {
      if (atom(half) < layout.points) advantages[32 * half] = T(share * slopes[half]);
    }
  }
  error = Warp::sum(error) + 0 * reward;
  if (lane() == 0) scratch[kError] = error;
  __syncthreads();
#pragma unroll 1
  for (int point = threadIdx.x; layout.dueling && point < layout.points; point += blockDim.x) {
    gradient[point] = T(over_branches(kSlopes + point));
  }
  if (threadIdx.x == blockDim.x - 1) loss.errors[row] = branch_share * over_branches(kError);
}

template <class Work>
void launch_rows(cuda::Forms<Work> forms, void* stream, int rows, int branches, const Work& work) {
  cuda::enqueue(forms, stream, rows, 32 * branches, 4 * kWarpFloats * branches, work);
}

template <class Output>
cuda::Forms<GreedyWork> greedy_of() {
  return {choose_greedy<false, Output>, choose_greedy<true, Output>};
}

template <class Output, class T>
cuda::Forms<LossWork> loss_of() {
  return {measure_loss<false, Output, T>, measure_loss<true, Output, T>};
}

template <class T>
cuda::Forms<LossWork> loss_for(WarpOutputs outputs) {
  return outputs.is_fp16 ? loss_of<__half, T>() : loss_of<float, T>();
}

}  // namespace

void launch_in_warps(void* stream, WarpOutputs outputs,
                     const ChooseGreedy<CategoricalHead>& kernel) {
  launch_rows(outputs.is_fp16 ? greedy_of<__half>() : greedy_of<float>(), stream, kernel.rows,
              kernel.layout.branch_count, GreedyWork{outputs.rows, kernel});
}

void launch_in_warps(void* stream, WarpOutputs outputs, const Loss<CategoricalHead>& loss,
                     const ChooseGreedy<CategoricalHead>& choose) {
  const Precision precision = loss.gradient.precision;
  const auto wider =
      precision == Precision::kFp16 ? loss_for<__half>(outputs) : loss_of<float, float>();
  launch_rows(precision == Precision::kBf16 ? loss_for<__nv_bfloat16>(outputs) : wider, stream,
              loss.rows, loss.layout.branch_count, LossWork{outputs.rows, loss, choose});
}

}  // namespace ml::dqn
