#pragma once

#include <memory>

#include <ml/core/nn/detail/fused_network.hpp>

#include "ppo/learner/learner.hpp"
#include "ppo/learner/loss.hpp"

namespace ml::ppo {

// What the learners of the fused path have in common.
class FusedLearner : public Learner {
 public:
  void collect(Rollout& rollout) override;

 protected:
  FusedLearner(LearnerSetup setup, const Network& network, at::Tensor parameters,
               Precision precision, Kernels acting_kernels);

  const LearnerSetup& setup() const { return setup_; }
  const at::Tensor& parameters() const { return parameters_; }

  // Without the outputs and their gradient.
  Loss loss_of(const Experience& rows, int part) const;

 private:
  LearnerSetup setup_;
  at::Tensor parameters_;
  at::Tensor branch_starts_;
  std::unique_ptr<FusedNetwork> acting_;
};

// The learner of Kernels::kPerceptron. Call this only under `if constexpr (kBuiltWithCuda)`.
std::unique_ptr<Learner> make_perceptron_learner(LearnerSetup setup, const Network& network,
                                                 const at::Tensor& parameters, Precision precision);

}  // namespace ml::ppo
