// The learner as a few launches over static buffers, with its backward pass derived by hand.
#include "ppo/learner/fused.hpp"

#include <array>
#include <span>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

namespace ml::ppo {
namespace {

static_assert(Loss::kRows == LearnerSetup::kBlockRows);

// For any network that FusedNetwork takes.
class LayeredLearner final : public FusedLearner {
 public:
  LayeredLearner(LearnerSetup setup, const Network& network, const at::Tensor& parameters,
                 Precision precision, Kernels kernels)
      : FusedLearner(std::move(setup), network, parameters, precision, kernels),
        learning_(network, {.rows = this->setup().rows, .differentiable = true}, precision,
                  buffer_device(parameters), kernels) {}

  void forward(const Experience& rows, int part) override {
    learning_.forward(
        std::array{FusedNetwork::Pass{.parameters = parameters(), .input = rows.state}});
    Loss loss = loss_of(rows, part);
    loss.width = static_cast<int>(learning_.output().size(2));
    loss.outputs = learning_.output().data_ptr<float>();
    loss.gradient = learning_.output_gradient();
    launch(parameters().device(), setup().blocks(), loss);
  }

  void backward(bool accumulate) override {
    learning_.backward(setup().gradients.front(), accumulate);
  }

  void step(Adam& adam, bool has_next) override {
    const FusedNetwork::Pass next{.parameters = parameters()};
    learning_.step(adam, std::span(&next, has_next ? 1 : 0));
  }

 private:
  FusedNetwork learning_;
};

}  // namespace

FusedLearner::FusedLearner(LearnerSetup setup, const Network& network, at::Tensor parameters,
                           Precision precision, Kernels acting_kernels)
    : setup_(std::move(setup)), parameters_(std::move(parameters)) {
  const Device device = buffer_device(parameters_);
  charge_to("acting", kEnvironmentsKey);
  acting_ = std::make_unique<FusedNetwork>(
      network, FusedNetwork::Shape{.rows = Rollout::actor_rows(setup_.spec.count, device)},
      precision, device, acting_kernels);
  charge_to("a minibatch's activations", kMinibatchKey);  // with what a subclass adds
  branch_starts_ = make_buffer(at::tensor(setup_.spec.branch_starts()), device);
}

void FusedLearner::collect(Rollout& rollout) {
  rollout.collect([this](const at::Tensor& observations) {
    acting_->forward(
        std::array{FusedNetwork::Pass{.parameters = parameters_, .input = observations}});
    return acting_->output()[0];
  });
}

Loss FusedLearner::loss_of(const Experience& rows, int part) const {
  return {.objective = setup_.objective,
          .rows = setup_.rows,
          .branches = static_cast<int>(setup_.spec.branches.size()),
          .actions = setup_.spec.actions(),
          .branch_starts = branch_starts_.data_ptr<int>(),
          .row_share = 1.0F / static_cast<float>(setup_.rows * setup_.accumulation),
          .loss_scale = setup_.loss_scale.data_ptr<float>(),
          .mask = rows.mask.data_ptr<std::uint8_t>(),
          .action = rows.action.data_ptr<int>(),
          .log_probability = rows.log_probability.data_ptr<float>(),
          .value = rows.value.data_ptr<float>(),
          .advantage = rows.advantage.data_ptr<float>(),
          .target = rows.target.data_ptr<float>(),
          .statistics = setup_.statistics[part].data_ptr<float>()};
}

std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup, const Network& network,
                                            const at::Tensor& parameters, Precision precision,
                                            Kernels kernels) {
  if constexpr (kBuiltWithCuda) {
    if (kernels == Kernels::kPerceptron) {
      return make_perceptron_learner(std::move(setup), network, parameters, precision);
    }
  }
  return std::make_unique<LayeredLearner>(std::move(setup), network, parameters, precision,
                                          kernels);
}

}  // namespace ml::ppo
