// The learner as the paper writes it, in ATen and autograd: the oracle for the fused one.
#include <utility>

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include "ppo/learner/learner.hpp"

namespace ml::ppo {
namespace {

class ReferenceLearner final : public Learner {
 public:
  ReferenceLearner(LearnerSetup setup, Actor forward)
      : setup_(std::move(setup)), forward_(std::move(forward)) {}

  void collect(Rollout& rollout) override { rollout.collect(forward_); }

  void forward(const Experience& rows, int part) override {
    const auto [clip, value_clip, value_weight, entropy_weight] = setup_.objective;
    const Appraisal now = assess(forward_(rows.state), rows, setup_.spec.branches);

    const at::Tensor log_ratio = now.log_probability - rows.log_probability;
    const at::Tensor ratio = log_ratio.exp();
    const at::Tensor policy_loss =
        -at::minimum(ratio * rows.advantage, ratio.clamp(1 - clip, 1 + clip) * rows.advantage);
    const at::Tensor near = now.value.clamp(rows.value - value_clip, rows.value + value_clip);
    const at::Tensor value_loss =
        at::maximum((now.value - rows.target).square(), (near - rows.target).square());
    const at::Tensor loss = policy_loss + value_weight * value_loss - entropy_weight * now.entropy;
    loss_ = loss.mean() * setup_.loss_scale / setup_.accumulation;

    const c10::NoGradGuard no_gradients;
    const at::Tensor clipped = ((ratio - 1).abs() > clip).to(ratio.scalar_type());
    setup_.statistics[part][0].copy_(
        at::stack({policy_loss, value_loss, now.entropy, ratio - 1 - log_ratio, clipped}).sum(1));
  }

  void backward(bool accumulate) override {
    if (!accumulate) {
      for (const at::Tensor& gradient : setup_.gradients) gradient.zero_();
    }
    std::exchange(loss_, {}).backward();
  }

  void step(Adam& adam, bool /*has_next*/) override { adam.step(); }

 private:
  LearnerSetup setup_;
  Actor forward_;
  at::Tensor loss_;
};

}  // namespace

std::unique_ptr<Learner> make_reference_learner(LearnerSetup setup, Actor forward) {
  return std::make_unique<ReferenceLearner>(std::move(setup), std::move(forward));
}

}  // namespace ml::ppo
