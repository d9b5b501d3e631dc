// The learner as the papers write it, in ATen and autograd: the oracle for the fused one.
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/tensor/detail/random_buffer.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

#include "dqn/learner/learner.hpp"

namespace ml::dqn {
namespace {

// [rows, branches, points]
at::Tensor taken(const std::vector<at::Tensor>& branches, const at::Tensor& action) {
  std::vector<at::Tensor> picked;
  picked.reserve(branches.size());
  for (std::int64_t branch = 0; branch < std::ssize(branches); ++branch) {
    picked.push_back(pick(branches[branch], action.select(1, branch)));
  }
  return at::stack(picked, 1);
}

class ReferenceLearner final : public Learner {
 public:
  explicit ReferenceLearner(LearnerSetup setup)
      : setup_(std::move(setup)),
        levels_(
            {setup_.errors.numel(), is_implicit() ? shape().points + setup_.target_quantiles : 0},
            Distribution::kUniform, setup_.levels, setup_.online.device()) {}

  void act(const at::Tensor& noise) override {
    const EnvBuffers& env = setup_.env;
    const at::Tensor scores = setup_.network.scores(
        {setup_.online, env.observation, env.regime, noise, setup_.precision});
    env.action.copy_(greedy(scores, env.mask, shape().branches));
  }

  void forward(const at::Tensor& noise, int /*first_acting*/) override {
    const QNetwork& network = setup_.network;
    const Batch& batch = setup_.batch;
    const auto at_next = [&](const at::Tensor& parameters, Pass pass) {
      return QNetwork::Input{parameters, batch.next_state, batch.next_regime, noise[pass],
                             setup_.precision};
    };
    levels_.redraw();
    const at::Tensor drawn = levels_.values().to(batch.state.scalar_type());
    const at::Tensor levels = is_implicit() ? drawn.slice(1, 0, shape().points)
                                            : network.midpoints(drawn.options()).unsqueeze(0);

    const QNetwork::Input scoring = at_next(setup_.target, kScore);
    const at::Tensor best =
        greedy(network.scores(setup_.double_q ? at_next(setup_.online, kChoose) : scoring),
               batch.next_mask, shape().branches);
    const at::Tensor next = taken(network.outputs(scoring, drawn.slice(1, shape().points)), best);

    const at::Tensor online = setup_.online.detach().requires_grad_();
    const at::Tensor learned =
        taken(network.outputs({online, batch.state, batch.regime, noise[kLearn], setup_.precision},
                              levels),
              batch.action);
    const at::Tensor errors = (shape().head == Head::kCategorical ? cross_entropy(learned, next)
                                                                  : huber(learned, next, levels))
                                  .mean(1);
    ((errors * batch.weight).mean() * setup_.loss_scale / setup_.accumulation).backward();
    setup_.errors.copy_(errors.detach());
    gradient_ = online.grad();
  }

  void backward(bool accumulate) override {
    const at::Tensor gradient = std::exchange(gradient_, {});
    accumulate ? setup_.gradient.add_(gradient) : setup_.gradient.copy_(gradient);
  }

  // The other heads also run fused, and a checkpoint must fit either learner.
  void declare(State& state) const override {
    if (is_implicit()) state.add_part("levels", levels_);
  }

 private:
  const QShape& shape() const { return setup_.network.shape(); }
  bool is_implicit() const { return shape().head == Head::kImplicitQuantile; }

  at::Tensor shared(const at::Tensor& next) const {
    return setup_.target_kind == Target::kShared ? next.mean(1, /*keepdim=*/true) : next;
  }

  // Equation 7 of Bellemare et al. (2017): each moved atom shares its mass between its neighbours.
  at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& next_logits) const {
    const Batch& batch = setup_.batch;
    const at::Tensor support = setup_.network.support(logits.options());
    const double range = shape().value_range;
    const double spacing = 2 * range / (shape().points - 1);
    const at::Tensor moved =
        (batch.reward.unsqueeze(1) + batch.discount.unsqueeze(1) * support).clamp(-range, range);
    const at::Tensor shares = (1 - (moved.unsqueeze(2) - support).abs() / spacing).clamp_min(0);
    const at::Tensor target = at::bmm(shared(next_logits.softmax(2)), shares);
    return -(target * floor_value(logits.log_softmax(2), kLogFloor)).sum(2);
  }

  // Equation 10 of Dabney et al. (2017), over [rows, branches, the target's points, the learned].
  at::Tensor huber(const at::Tensor& values, const at::Tensor& next,
                   const at::Tensor& levels) const {
    const Batch& batch = setup_.batch;
    const float delta = setup_.huber_delta;
    const at::Tensor target =
        batch.reward.view({-1, 1, 1}) + batch.discount.view({-1, 1, 1}) * shared(next);
    const at::Tensor miss = target.unsqueeze(3) - values.unsqueeze(2);
    at::Tensor loss =
        at::where(miss.abs() <= delta, 0.5 * miss.square(), delta * (miss.abs() - 0.5 * delta));
    if (shape().head != Head::kScalar) {
      const at::Tensor level = levels.unsqueeze(1).unsqueeze(1);
      loss = loss * at::where(miss < 0, 1 - level, level) / delta;
    }
    return loss.mean({2, 3});
  }

  LearnerSetup setup_;
  RandomBuffer levels_;  // of IQN: those to learn at, then the target's
  at::Tensor gradient_;
};

}  // namespace

std::unique_ptr<Learner> make_reference_learner(LearnerSetup setup) {
  return std::make_unique<ReferenceLearner>(std::move(setup));
}

}  // namespace ml::dqn
