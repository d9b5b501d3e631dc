// Loss on outputs that are still in registers. Four neighbouring threads share two rows, and each
// has four of their 16 columns.
#include <ml/core/nn/detail/perceptron_forward.cuh>

#include "ppo/learner/cuda/perceptron_loss.hpp"

namespace ml::ppo {

namespace hopper = cuda::hopper;

class LossThread {
 public:
  __device__ explicit LossThread(const Loss& loss) : loss_(loss) {
    for (int branch = 0; branch < loss.branches; ++branch) {
      const int first = loss.branch_starts[branch];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (column(i) >= first && column(i) < loss.actions) {
          branch_[i] = branch;
          choice_[i] = column(i) - first;
        }
      }
    }
  }

  __device__ void read(int first_row) {
    loss_scale_ = *loss_.loss_scale;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int own = first_row + hopper::own_row() + 8 * half;
      const int row = min(own, loss_.rows - 1);
      Row& read = rows_[half];
      read = {own == row, loss_.log_probability[row], loss_.value[row], loss_.advantage[row],
              loss_.target[row]};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const bool is_legal = loss_.mask[row * loss_.actions + min(column(i), loss_.actions - 1)];
        const bool is_taken = loss_.action[row * loss_.branches + max(branch_[i], 0)] == choice_[i];
        read.flags |= (is_legal * kLegal + is_taken * kTaken) << i;
      }
    }
  }

  __device__ void backward(hopper::Sums<16>& outputs) {
    const auto output = [&](int half, int i) -> float& {
      return outputs.at[4 * (i / 2) + 2 * half + i % 2];
    };
    Policy policies[2];
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      const bool is_legal = rows_[n / 4].flags & (kLegal << n % 4);
      policies[n / 4].log_p[n % 4] = is_legal ? output(n / 4, n % 4) : MaskedLogits::kIllegal;
    }
#pragma unroll 1
    for (int branch = 0; branch < loss_.branches; ++branch) {
      for (Policy& policy : policies) normalize(policy, branch);
    }

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Row& row = rows_[half];
      const Policy& policy = policies[half];
      float log_p = 0;
      float value = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (row.flags & (kTaken << i)) log_p += policy.log_p[i];
        if (column(i) == loss_.actions) value = output(half, i);
      }
      const Objective& objective = loss_.objective;
      const auto of_policy = objective.policy_term(Quartet::sum(log_p), row.log_p, row.advantage);
      const auto of_value = objective.value_term(Quartet::sum(value), row.value, row.target);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float of_logit = objective.logit_slope(of_policy.slope, row.flags & (kTaken << i),
                                                     policy.log_p[i], policy.entropy[i]);
        const float slope = branch_[i] >= 0 ? of_logit : objective.value_weight * of_value.slope;
        output(half, i) =
            row.exists && column(i) <= loss_.actions ? loss_scale_ * loss_.row_share * slope : 0;
      }
      if (!row.exists || !Quartet::leads_subgroup()) continue;
      sums_[kPolicyLoss] += of_policy.loss;
      sums_[kValueLoss] += of_value.loss;
      sums_[kEntropy] += policy.whole_entropy;
      sums_[kDivergence] += of_policy.divergence;
      sums_[kClipped] += of_policy.clipped;
    }
  }

  template <class Sync>
  __device__ void finish(int worker, float* scratch, Sync sync) const {
    const int thread = threadIdx.x % 128;
#pragma unroll
    for (int statistic = 0; statistic < kStatistics; ++statistic) {
      const float sum = cuda::Workgroup<32, 32>::sum(sums_[statistic]);
      if (thread % 32 == 0) scratch[4 * statistic + thread / 32] = sum;
    }
    sync();
    if (thread >= kStatistics) return;
    const float* warps = scratch + 4 * thread;
    loss_.statistics[worker * kStatistics + thread] = warps[0] + warps[1] + warps[2] + warps[3];
  }

 private:
  static constexpr unsigned kLegal = 1;
  static constexpr unsigned kTaken = 16;

  // The whole warp takes part, which is quicker than the shuffles of a Workgroup's smaller groups.
  struct Quartet {
    __device__ static bool leads_subgroup() { return threadIdx.x % 4 == 0; }
    __device__ static float sum(float value) {
      value += __shfl_xor_sync(~0U, value, 1);
      return value + __shfl_xor_sync(~0U, value, 2);
    }
    __device__ static float max(float value) {
      value = fmaxf(value, __shfl_xor_sync(~0U, value, 1));
      return fmaxf(value, __shfl_xor_sync(~0U, value, 2));
    }
  };

  struct Row {
    bool exists;
    float log_p;
    float value;
    float advantage;
    float target;
    unsigned flags;  // kLegal and kTaken, shifted by the thread's column
  };

  struct Policy {
    float log_p[4];         // logits, until their branch is normalized
    float entropy[4] = {};  // of each column's branch
    float whole_entropy = 0;
  };

  __device__ static int column(int i) { return hopper::own_column() + i / 2 * 8 + i % 2; }

  // As MaskedLogits does.
  __device__ void normalize(Policy& policy, int branch) const {
    float top = MaskedLogits::kIllegal;
#pragma unroll
    for (int i = 0; i < 4; ++i) top = branch_[i] == branch ? fmaxf(top, policy.log_p[i]) : top;
    top = Quartet::max(top);
    float mass = 0;
    float moment = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float below = branch_[i] == branch ? policy.log_p[i] - top : MaskedLogits::kIllegal;
      const float weight = fast_exp(below);
      mass += weight;
      moment += weight * below;
    }
    mass = Quartet::sum(mass);
    const float log_mass = __logf(mass);
    const float entropy = log_mass - __fdividef(Quartet::sum(moment), mass);
    policy.whole_entropy += entropy;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (branch_[i] != branch) continue;
      policy.log_p[i] = policy.log_p[i] - top - log_mass;
      policy.entropy[i] = entropy;
    }
  }

  const Loss& loss_;
  int branch_[4] = {-1, -1, -1, -1};
  int choice_[4] = {-1, -1, -1, -1};
  float loss_scale_;
  Row rows_[2];
  float sums_[kStatistics] = {};
};

struct ResidentLoss : Loss {
  using Thread = LossThread;
};

void launch_to_loss(const cuda::Card& card, const cuda::PerceptronPass& pass, const Loss& loss) {
  cuda::launch_forward(card, pass, ResidentLoss{loss});
}

}  // namespace ml::ppo
