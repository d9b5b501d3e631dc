// A warp takes one branch of one row, and lane i its atoms i and 32 + i.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <ml/core/device/launch.cuh>

#include "dqn/cuda/categorical_warps.hpp"

namespace ml::dqn {
namespace {

using Warp = cuda::Team<32, 32>;

constexpr int kStride = kMostWarpAtoms + 16;  // keeps two actions' atoms in different banks
constexpr int kWarpFloats = kMostWarpActions * kStride;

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

// A branch's part of a row of outputs.
class BranchAtoms {
 public:
  __device__ BranchAtoms(const RowLayout& layout, const RowLayout::Branch& branch, const float* row)
      : size_(branch.size) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const bool exists = atom(half) < layout.points;
      shift_[half] = exists ? 0 : -INFINITY;
      if (exists && layout.dueling) shift_[half] = row[atom(half)];
      const float* own = row + branch.column + atom(half);
#pragma unroll
      for (int choice = 0; choice < kMostWarpActions; ++choice) {
        advantages_[choice][half] = exists && choice < size_ ? own[choice * layout.points] : 0;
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
    for (int choice = 1; choice < kMostWarpActions; ++choice) {
      if (choice == action) atoms = {{advantages_[choice][0], advantages_[choice][1]}};
    }
    return {{atoms.at[0] + shift_[0], atoms.at[1] + shift_[1]}};
  }

  // As RowLayout::score and best. Through `scratch` each action goes to four lanes, which are told
  // whether it is legal.
  __device__ int best(bool is_legal, float* scratch) const {
#pragma unroll
    for (int n = 0; n < 2 * kMostWarpActions; ++n) {
      scratch[n / 2 * kStride + atom(n % 2)] = advantages_[n / 2][n % 2] + shift_[n % 2];
    }
    __syncwarp();
    Quad<float> logits[4];
    float top = -INFINITY;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      logits[i] =
          reinterpret_cast<Quad<float>*>(scratch + lane() / 4 * kStride)[4 * i + lane() % 4];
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
      moment += weight * static_cast<float>(n / 4 * 16 + n % 4);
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

 private:
  int size_;
  float shift_[2];
  float advantages_[kMostWarpActions][2];
};

__device__ float centring_of(const RowLayout& layout, const RowLayout::Branch& branch) {
  return layout.dueling ? __frcp_rn(static_cast<float>(branch.size)) : 0;
}

// Of the action that BranchAtoms::best gives to this lane.
__device__ bool is_legal(const RowLayout::Branch& branch, const std::uint8_t* row_mask) {
  return lane() / 4 < branch.size && row_mask[branch.first_action + lane() / 4] != 0;
}

// A block is a row, in both kernels.
__global__ void choose_greedy(const __grid_constant__ ChooseGreedy<CategoricalHead> kernel) {
  extern __shared__ __align__(16) float warps_scratch[];
  const RowLayout& layout = kernel.layout;
  const std::int64_t row = blockIdx.x;
  const int index = static_cast<int>(threadIdx.x / 32);
  const RowLayout::Branch branch = layout.branches[index];
  cuda::await_earlier_kernels();
  BranchAtoms atoms(layout, branch, kernel.outputs + row * layout.width);
  const bool legal = is_legal(branch, kernel.mask + row * layout.actions);
  atoms.duel(centring_of(layout, branch));
  const int best = atoms.best(legal, warps_scratch + index * kWarpFloats);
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

template <class T>
__global__ void measure_loss(const __grid_constant__ Loss<CategoricalHead> loss) {
  extern __shared__ __align__(16) float warps_scratch[];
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
  const auto atoms_of = [&](int pass) {
    return BranchAtoms(layout, branch, loss.outputs + (pass * loss.rows + row) * layout.width);
  };
  cuda::await_earlier_kernels();

  BranchAtoms choosing = atoms_of(loss.passes - 1);
  BranchAtoms scoring = atoms_of(1);
  BranchAtoms learning = atoms_of(0);
  const int taken = loss.action[row * layout.branch_count + index];
  const float reward = loss.reward[row];
  const float discount = loss.discount[row];
  const float factor = loss.weight[row] * *loss.loss_scale * loss.row_share * branch_share;
  const bool legal = is_legal(branch, loss.next_mask + row * layout.actions);
  choosing.duel(centring);
  scoring.duel(centring);
  learning.duel(centring);

  Atoms learned = learning.of(taken);
  Atoms next = scoring.of(choosing.best(legal, scratch));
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

template <class Kernel>
void launch_rows(void (*function)(Kernel), void* stream, const Kernel& kernel) {
  const int branches = kernel.layout.branch_count;
  cuda::enqueue(function, stream, kernel.rows, 32 * branches, 4 * kWarpFloats * branches, kernel);
}

}  // namespace

void launch_in_warps(void* stream, const ChooseGreedy<CategoricalHead>& kernel) {
  launch_rows(choose_greedy, stream, kernel);
}

void launch_in_warps(void* stream, const Loss<CategoricalHead>& kernel) {
  const Precision precision = kernel.gradient.precision;
  const auto wider = precision == Precision::kFp16 ? measure_loss<__half> : measure_loss<float>;
  launch_rows(precision == Precision::kBf16 ? measure_loss<__nv_bfloat16> : wider, stream, kernel);
}

}  // namespace ml::dqn
