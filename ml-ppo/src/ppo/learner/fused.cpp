// The learner as a few launches over static buffers, with its backward pass derived by hand.
#include <array>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/nn/fused_network.hpp>

#include "ppo/learner/learner.hpp"
#include "ppo/learner/loss.hpp"

namespace ml::ppo {
namespace {

static_assert(Loss::kRows == LearnerSetup::kBlockRows);

class FusedLearner final : public Learner {
 public:
  FusedLearner(LearnerSetup setup, const Network& network, at::Tensor parameters,
               Precision precision)
      : setup_(std::move(setup)),
        parameters_(std::move(parameters)),
        branch_starts_(at::tensor(setup_.spec.branch_starts()).to(parameters_.device())),
        acting_(network, {.rows = 2 * setup_.spec.count}, precision, parameters_.device()),
        learning_(network, {.rows = setup_.rows, .differentiable = true}, precision,
                  parameters_.device()) {}

  at::Tensor act(const at::Tensor& observations) override {
    acting_.forward(
        std::array{FusedNetwork::Pass{.parameters = parameters_, .input = observations}});
    return acting_.output()[0];
  }

  void differentiate(const Experience& rows, int part) override {
    learning_.forward(
        std::array{FusedNetwork::Pass{.parameters = parameters_, .input = rows.state}});
    launch(parameters_.device(), setup_.blocks(),
           Loss{.objective = setup_.objective,
                .rows = setup_.rows,
                .width = static_cast<int>(learning_.output().size(2)),
                .branches = static_cast<int>(setup_.spec.branches.size()),
                .actions = setup_.spec.actions(),
                .branch_starts = branch_starts_.data_ptr<int>(),
                .row_share = 1.0F / static_cast<float>(setup_.rows * setup_.accumulation),
                .loss_scale = setup_.loss_scale.data_ptr<float>(),
                .outputs = learning_.output().data_ptr<float>(),
                .mask = rows.mask.data_ptr<std::uint8_t>(),
                .action = rows.action.data_ptr<int>(),
                .log_probability = rows.log_probability.data_ptr<float>(),
                .value = rows.value.data_ptr<float>(),
                .advantage = rows.advantage.data_ptr<float>(),
                .target = rows.target.data_ptr<float>(),
                .gradient = learning_.output_gradient(),
                .statistics = setup_.statistics[part].data_ptr<float>()});
    learning_.backward(setup_.gradients.front(), /*accumulate=*/part > 0);
  }

 private:
  LearnerSetup setup_;
  at::Tensor parameters_;
  at::Tensor branch_starts_;
  FusedNetwork acting_;
  FusedNetwork learning_;
};

}  // namespace

std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup, const Network& network,
                                            at::Tensor parameters, Precision precision) {
  return std::make_unique<FusedLearner>(std::move(setup), network, std::move(parameters),
                                        precision);
}

}  // namespace ml::ppo
