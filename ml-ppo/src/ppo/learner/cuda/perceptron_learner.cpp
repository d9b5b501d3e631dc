#include <utility>

#include <ml/core/nn/detail/perceptron.hpp>

#include "ppo/learner/cuda/perceptron_loss.hpp"
#include "ppo/learner/fused.hpp"

namespace ml::ppo {
namespace {

// A perceptron acts by itself only in a market. Every network that it takes has paths too.
class PerceptronLearner final : public FusedLearner {
 public:
  PerceptronLearner(LearnerSetup setup, const Network& network, const at::Tensor& parameters,
                    Precision precision)
      : FusedLearner(std::move(setup), network, parameters, precision, Kernels::kPaths),
        network_(network, parameters, this->setup().rows, precision) {}

  void collect(Rollout& rollout) override {
    if (!rollout.collect(network_)) FusedLearner::collect(rollout);
  }

  void forward(const Experience& rows, int part) override {
    launch_to_loss(network_.card(), network_.pass(rows.state, rows.state_row), loss_of(rows, part));
  }

  void backward(bool accumulate) override {
    network_.backward(setup().gradients.front(), accumulate);
  }

  void step(Adam& adam, bool has_next) override { network_.step(adam, has_next); }

 private:
  cuda::Perceptron network_;
};

}  // namespace

std::unique_ptr<Learner> make_perceptron_learner(LearnerSetup setup, const Network& network,
                                                 const at::Tensor& parameters,
                                                 Precision precision) {
  return std::make_unique<PerceptronLearner>(std::move(setup), network, parameters, precision);
}

}  // namespace ml::ppo
