// The learner as the papers write it, in ATen and autograd: the oracle for the fused one.
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>

#include "dqn/learner/learner.hpp"

namespace ml::dqn {
namespace {

class ReferenceLearner final : public Learner {
 public:
  explicit ReferenceLearner(LearnerSetup setup)
      : setup_(std::move(setup)),
        branches_(setup_.shape.branches.begin(), setup_.shape.branches.end()),
        support_(at::tensor(support_of(setup_.shape)).to(setup_.online.options())) {}

  void act(const at::Tensor& noise) override {
    const auto branches = log_probabilities(setup_.online, setup_.env.observation, noise);
    setup_.env.action.copy_(greedy(branches, setup_.env.mask));
  }

  void measure(const at::Tensor& noise) override {
    const Batch& batch = setup_.batch;
    const at::Tensor best =
        greedy(log_probabilities(setup_.online, batch.next_state, noise[kChoose]), batch.next_mask);
    at::Tensor next =
        taken(log_probabilities(setup_.target, batch.next_state, noise[kScore]), best).exp();
    if (setup_.target_kind == Target::kShared) next = next.mean(1, /*keepdim=*/true);
    const at::Tensor target = project(next, batch.reward, batch.discount);

    const at::Tensor online = setup_.online.detach().requires_grad_();
    const at::Tensor log_p =
        taken(log_probabilities(online, batch.state, noise[kLearn]), batch.action);
    const at::Tensor errors = -(target * floor_value(log_p, kLogFloor)).sum(2).mean(1);
    ((errors * batch.weight).mean() * setup_.loss_scale / setup_.accumulation).backward();
    setup_.errors.copy_(errors.detach());
    gradient_ = online.grad();
  }

  void differentiate(bool accumulate) override {
    const at::Tensor gradient = std::exchange(gradient_, {});
    accumulate ? setup_.gradient.add_(gradient) : setup_.gradient.copy_(gradient);
  }

 private:
  // [rows, actions, atoms] for each branch. Dueling combines logits, before the softmax.
  std::vector<at::Tensor> log_probabilities(const at::Tensor& parameters, const at::Tensor& state,
                                            const at::Tensor& noise) const {
    const auto heads = setup_.network.forward(parameters, state, noise, setup_.precision);
    const at::Tensor value = heads.front().unsqueeze(1);
    std::vector<at::Tensor> branches;
    for (std::size_t branch = 1; branch < heads.size(); ++branch) {
      const at::Tensor advantage = heads[branch].unflatten(1, {-1, setup_.shape.atoms});
      branches.push_back((value + advantage - advantage.mean(1, /*keepdim=*/true)).log_softmax(2));
    }
    return branches;
  }

  // [rows, branches]
  at::Tensor greedy(const std::vector<at::Tensor>& branches, const at::Tensor& mask) const {
    const std::vector<at::Tensor> masks = mask.split_with_sizes(branches_, 1);
    std::vector<at::Tensor> best;
    for (std::size_t branch = 0; branch < branches.size(); ++branch) {
      best.push_back(masked_argmax((branches[branch].exp() * support_).sum(2), masks[branch]));
    }
    return at::stack(best, 1);
  }

  // [rows, branches, atoms]
  static at::Tensor taken(const std::vector<at::Tensor>& branches, const at::Tensor& action) {
    std::vector<at::Tensor> picked;
    for (std::int64_t branch = 0; branch < std::ssize(branches); ++branch) {
      picked.push_back(pick(branches[branch], action.select(1, branch)));
    }
    return at::stack(picked, 1);
  }

  // Equation 7 of Bellemare et al. (2017): each moved atom shares its mass between its neighbours.
  at::Tensor project(const at::Tensor& probabilities, const at::Tensor& reward,
                     const at::Tensor& discount) const {
    const double range = setup_.shape.value_range;
    const double spacing = 2 * range / (setup_.shape.atoms - 1);
    const at::Tensor moved =
        (reward.unsqueeze(1) + discount.unsqueeze(1) * support_).clamp(-range, range);
    const at::Tensor shares = (1 - (moved.unsqueeze(2) - support_).abs() / spacing).clamp_min(0);
    return at::bmm(probabilities, shares);
  }

  LearnerSetup setup_;
  std::vector<std::int64_t> branches_;
  at::Tensor support_;
  at::Tensor gradient_;
};

}  // namespace

std::unique_ptr<Learner> make_reference_learner(LearnerSetup setup) {
  return std::make_unique<ReferenceLearner>(std::move(setup));
}

}  // namespace ml::dqn
