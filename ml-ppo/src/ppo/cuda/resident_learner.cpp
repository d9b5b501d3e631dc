#include <utility>

#include <ml/core/detail/perceptron.hpp>

#include "ppo/cuda/resident_loss.hpp"
#include "ppo/learner/fused.hpp"

namespace ml::ppo {
namespace {

class ResidentLearner final : public FusedLearner {
 public:
  ResidentLearner(LearnerSetup setup, const Network& network, const at::Tensor& parameters,
                  Precision precision)
      : FusedLearner(std::move(setup), network, parameters, precision),
        network_(network, parameters, this->setup().rows, precision) {}

  void collect(Rollout& rollout) override {
    if (!rollout.collect(network_)) FusedLearner::collect(rollout);
  }

  void measure(const Experience& rows, int part) override {
    launch_to_loss(network_.card(), network_.pass(rows.state, rows.state_row), loss_of(rows, part));
  }

  void differentiate(bool accumulate) override {
    network_.backward(setup().gradients.front(), accumulate);
  }

  void step(Adam& adam, bool goes_on) override { network_.step(adam, goes_on); }

 private:
  cuda::Perceptron network_;
};

}  // namespace

std::unique_ptr<Learner> make_resident_learner(LearnerSetup setup, const Network& network,
                                               const at::Tensor& parameters, Precision precision) {
  return std::make_unique<ResidentLearner>(std::move(setup), network, parameters, precision);
}

bool can_reside(const Network& network, Precision precision, Device device) {
  return device.is_cuda() && cuda::Perceptron::fits(network, cuda::card_of(device, precision));
}

std::int64_t resident_bytes(const Network& network, int rows, Precision precision, Device device) {
  return cuda::Perceptron::bytes_for(network, rows, cuda::card_of(device, precision));
}

}  // namespace ml::ppo
