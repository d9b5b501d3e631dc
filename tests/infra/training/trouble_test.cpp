// NaN in the data, a weight and a gradient, for each agent on each path.
#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/infra/catalog.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"
#include "support/toy_envs.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

// Adds `poison` to one number of one environment's observation.
class Poisoned final : public Environment {
 public:
  Poisoned(const std::shared_ptr<Environment>& inner, at::Tensor poison)
      : Environment(inner->spec(), inner->buffers()), inner_(inner), poison_(std::move(poison)) {}

  void reset() override { inner_->reset(); }
  void step() override {
    inner_->step();
    buffers().observation[7][2].add_(poison_);
  }

 private:
  void declare_hidden(State& state) override { state.add_part("inner", *inner_); }

  std::shared_ptr<Environment> inner_;
  at::Tensor poison_;
};

struct Patient {
  Patient(const std::string& model, Device device, Path path) : poison(at::zeros({}, device)) {
    const auto recipe = must(default_catalog().find(model)).make_recipe(Domain::kMarket);
    OptionSet options;
    recipe->declare(options);
    must(options.set(model + ".trunk", "16"));
    must(model == "ppo" ? options.set("ppo.horizon", "4") : options.set("dqn.warmup_steps", "64"));
    if (model == "dqn") must(options.set("dqn.replay_capacity", "256"));
    const auto task = std::make_shared<Matching>(16, std::vector{4, 2}, device);
    trainer = must(recipe->make_trainer({task->device(), std::make_shared<Poisoned>(task, poison)},
                                        {.path = path}));
    trainer->declare(state);
    must(trainer->train(8));
  }

  void set_first(const std::string& name, float value) const {
    Checkpoint saved;
    state.save(saved);
    view_of(saved.tensors.at(name)).view(-1)[0] = value;
    must(state.restore(saved));
  }

  std::string failure(int iterations) const {
    const Status status = trainer->train(iterations).status();
    CHECK(kind_of(status) == ErrorKind::kNumerical);
    return message_of(status);
  }

  std::string weights() const { return weights_sha256(must(trainer->checkpoint())); }

  at::Tensor poison;
  std::unique_ptr<Trainable> trainer;
  State state;
};

ML_DEVICE_TEST("NaN is caught and named wherever it comes from") {
  const std::string model = GENERATE("dqn", "ppo");
  const Path path = GENERATE_COPY(from_range(paths_on(device)));
  CAPTURE(model, name_of(path));
  const Patient patient(model, device, path);

  SECTION("in the data, it never reaches the weights") {
    patient.poison.fill_(NAN);
    CHECK_THAT(patient.failure(4), Contains("environment.observation' has 1 of 96 values") &&
                                       Contains("NaN at [7, 2]"));
    must(patient.state.check_finite(State::Role::kWeights));
  }
  SECTION("in a weight") {
    patient.set_first("network.weights", NAN);
    CHECK_THAT(patient.failure(1), Contains("'network.weights/trunk.0.weight' has 1 of"));
  }
  SECTION("in the gradient, it skips the update, and ends the run only if it lasts") {
    const std::string before = patient.weights();
    patient.set_first("network.loss_scale", 3e38F);  // so that the backward pass overflows
    const double skipped = must(patient.trainer->train(1)).at("skipped_updates");
    CHECK(skipped == (model == "dqn" ? 1 : 8));
    CHECK(patient.weights() == before);
    CHECK_THAT(patient.trainer->diagnosis().warnings.back(), Contains("gradient was not finite"));

    patient.set_first("network.loss_scale", 1);
    CHECK(must(patient.trainer->train(5)).at("skipped_updates") == skipped);
    CHECK(patient.weights() != before);

    patient.set_first("network.loss_scale", 3e38F);
    CHECK_THAT(patient.failure(45), Contains("gradients were not finite"));
  }
}

}  // namespace
}  // namespace ml::test
