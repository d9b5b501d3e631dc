#include <array>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/optim/adam.hpp>

#include "dqn/learner_case.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"

namespace ml::dqn {
namespace {

using test::must;
using test::relative_error;

Case case_of(Head head) {
  Case sizes;
  sizes.shape.head = head;
  if (head == Head::kScalar) sizes.shape.points = 1;
  return sizes;
}

constexpr std::array kHeads = {Head::kScalar, Head::kCategorical, Head::kQuantile,
                               Head::kImplicitQuantile};

TEST_CASE("a policy scores as its network does without noise, whatever the head") {
  Case sizes = case_of(GENERATE(from_range(kHeads)));
  QShape& shape = sizes.shape;
  shape.dueling = GENERATE(true, false);
  shape.by_regime = GENERATE(false, true);
  shape.cvar = GENERATE(1.0F, 0.25F);
  CAPTURE(shape.head, shape.dueling, shape.by_regime, shape.cvar);
  const LearnerSetup setup = make_setup(sizes, at::kCPU);
  const Batch& batch = setup.batch;
  const at::Tensor expected = setup.network.scores(
      {setup.online.to(at::kDouble), batch.state.to(at::kDouble), batch.regime});
  PolicyRunner runner = must(PolicyRunner::create(setup.network.policy(setup.online)));
  for (int row = 0; row < 8; ++row) {
    const auto scores = runner.scores({batch.state[row].data_ptr<float>(), 5},
                                      static_cast<Regime>(batch.regime[row].item<int>()));
    CHECK(relative_error(at::tensor(std::vector(scores.begin(), scores.end())), expected[row]) <
          2e-5);
  }
}

TEST_CASE("a regime's head learns from the rows of that regime alone") {
  Case sizes;
  sizes.shape.by_regime = true;
  const LearnerSetup setup = make_setup(sizes, at::kCPU);
  setup.batch.regime.fill_(static_cast<int>(Regime::kTrending));
  run(setup, Path::kReference);
  for (const auto& [name, gradient] : setup.network.layers().named(setup.gradient)) {
    CAPTURE(name);
    const bool is_other =
        name.find("ranging") != std::string::npos || name.find("volatile") != std::string::npos;
    CHECK(gradient.any().item<bool>() == !is_other);
  }
}

ML_DEVICE_TEST("importance weights scale each row's gradient for every head, and not its error") {
  const Case sizes = case_of(GENERATE(from_range(kHeads)));
  const auto with_weights = [&](const at::Tensor& weights) {
    LearnerSetup setup = make_setup(sizes, device);
    setup.batch.weight.copy_(weights);
    run(setup, Path::kReference);
    return setup;
  };
  const at::Tensor odd = at::arange(sizes.rows) % 2;
  const LearnerSetup first = with_weights(odd);
  const LearnerSetup second = with_weights(1 - odd);
  CHECK(first.errors.equal(second.errors));
  CHECK(relative_error(first.gradient, second.gradient) > 0.1);
  CHECK(relative_error(with_weights(1 + (2 * odd)).gradient,
                       (3 * first.gradient) + second.gradient) < 1e-5);
}

ML_DEVICE_TEST("one number learns under the Huber loss") {
  const LearnerSetup setup = make_setup(case_of(Head::kScalar), device);
  setup.online.zero_();
  setup.batch.discount.zero_();
  run(setup, GENERATE(Path::kReference, Path::kFused));
  const at::Tensor reward = setup.batch.reward;
  CHECK(relative_error(setup.errors, at::huber_loss(reward, 0 * reward, at::Reduction::None, 0.7)) <
        1e-6);
}

// The first action pays 2 - x for an exponential x, and the second always 0.6. So the first has the
// higher mean, 1, and the lower tail. The batch, N and N' are 128, 8 and 11.
ML_DEVICE_TEST(
    "quantiles fit a skewed distribution, and the greedy action maximises the mean or the CVaR") {
  const auto [head, path] =
      GENERATE(table<Head, Path>({{Head::kQuantile, Path::kFused},
                                  {Head::kQuantile, Path::kReference},
                                  {Head::kImplicitQuantile, Path::kReference}}));
  CAPTURE(head, path);
  Case sizes{.rows = 128,
             .shape = {.observation_size = 1,
                       .branches = {2},
                       .trunk = {16},
                       .stream_width = 16,
                       .points = 8,
                       .head = head,
                       .noisy = false}};
  LearnerSetup setup = make_setup(sizes, device);
  Adam adam = must(Adam::create({setup.online}, {.learning_rate = {0.005F, 0, 600}}));
  setup.gradient = adam.gradients().front();
  setup.huber_delta = 0.01F;
  const Batch& batch = setup.batch;
  batch.state.fill_(1);
  batch.discount.zero_();
  batch.weight.fill_(1);
  batch.action.copy_(at::arange(sizes.rows).ge(96).unsqueeze(1));
  batch.reward.copy_(at::cat({2 + ((at::arange(96) + 0.5) / 96).log(), at::full({32}, 0.6)}));
  const auto learner =
      path == Path::kFused ? make_fused_learner(setup) : make_reference_learner(setup);
  const at::Tensor no_noise = at::zeros({kPasses, 0}, device);
  for (int step = 0; step < 600; ++step) {
    learner->forward(no_noise, /*first_acting=*/0);
    learner->backward(/*accumulate=*/false);
    adam.step();
  }

  const QNetwork::Input input{setup.online, batch.state.narrow(0, 0, 1)};
  const at::Tensor levels = setup.network.midpoints(batch.state.options());
  const at::Tensor fitted = setup.network.outputs(input, levels.unsqueeze(0))[0][0][0];
  CAPTURE(fitted);
  CHECK(fitted.diff().min().item<double>() > 0);
  CHECK((fitted - (2 + levels.log())).abs().max().item<double>() < 0.25);
  CHECK(setup.network.scores(input).argmax().item<int>() == 0);
  sizes.shape.cvar = 0.25F;
  CHECK(must(QNetwork::create(sizes.shape)).scores(input).argmax().item<int>() == 1);
}

}  // namespace
}  // namespace ml::dqn
