#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <utility>
#include <vector>

#include <ml/base/build.hpp>
#include <ml/ppo/trainer.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"
#include "support/toy_envs.hpp"

namespace ml::ppo {
namespace {

using Catch::Contains;
using test::Matching;
using test::must;
using test::OneStep;
using test::relative_error;

Options small_options() {
  return {.trunk = {16},
          .horizon = 6,
          .gamma = 0.5F,
          .max_kl = std::nullopt,
          .epochs = 2,
          .minibatches = 3,
          .optimizer = {.learning_rate = 0.01F}};
}

Trainer trainer_of(Device device, const Options& options, const Execution& execution) {
  return must(Trainer::create(std::make_shared<Matching>(37, std::vector{4, 2}, device), options,
                              execution));
}

at::Tensor change_after(int iterations, Trainer trainer) {
  const at::Tensor start = test::weights_of(must(trainer.checkpoint()));
  must(trainer.train(iterations));
  return test::weights_of(must(trainer.checkpoint())) - start;
}

ML_DEVICE_TEST("the first ratio of an update is 1, masks included") {
  const Path path = GENERATE_COPY(from_range(test::paths_on(device)));
  const Precision precision = GENERATE(Precision::kFp32, Precision::kBf16);
  Options options = small_options();
  options.epochs = options.minibatches = 1;
  // In bf16 a product of another height may round otherwise, which moves a ratio by under 1%.
  options.clip = precision == Precision::kFp32 ? 1e-5F : 1e-2F;
  Trainer trainer = trainer_of(device, options, {.path = path, .precision = precision});
  const Metrics metrics = must(trainer.train(30));
  CHECK(metrics.at("clip_fraction") == 0);
  CHECK(std::abs(metrics.at("kl")) < 1e-6);
}

ML_DEVICE_TEST(
    "whole fused iterations agree with reference ones, and accumulation changes nothing") {
  Options options = small_options();
  options.value_clip = 0.1F;
  const at::Tensor expected =
      change_after(2, trainer_of(device, options, {3, Path::kReference, Precision::kFp32}));
  options.accumulation = GENERATE(1, 2);
  const Path path = GENERATE(Path::kReference, Path::kFused);
  CHECK(relative_error(change_after(2, trainer_of(device, options, {3, path, Precision::kFp32})),
                       expected) < 1e-3);
}

ML_DEVICE_TEST("each kernel family that is asked for learns as the reference does, or is refused") {
  const Kernels kernels =
      GENERATE(Kernels::kAten, Kernels::kTiled, Kernels::kGeneric, Kernels::kNarrow, Kernels::kSm90,
               Kernels::kPaths, Kernels::kPerceptron);
  CAPTURE(name_of(kernels));
  Options options = small_options();
  options.trunk = {16, 16};
  const bool is_sm90 = name_of(kernels).starts_with("sm90");
  const bool needs_16_bits = is_sm90 || kernels == Kernels::kNarrow;
  const Execution execution{.precision = needs_16_bits ? Precision::kBf16 : Precision::kFp32,
                            .kernels = kernels};
  Result<Trainer> trainer = Trainer::create(
      std::make_shared<Matching>(37, std::vector{4, 2}, device), options, execution);
  const int capability = capabilities_of(device).compute_capability;
  const bool can_run_in_16_bits = is_sm90 ? capability == 90 && kBuiltForHopper : capability >= 80;
  const bool can_run =
      needs_16_bits ? can_run_in_16_bits : kernels != Kernels::kTiled || device.is_cpu();
  if (!can_run) {
    CHECK(kind_of(trainer.status()) == ErrorKind::kConfiguration);
    CHECK_THAT(message_of(trainer.status()),
               Contains(concat("'", name_of(kernels), "' cannot run: they need a")));
    return;
  }
  REQUIRE(trainer.ok());
  CHECK(trainer->execution().kernels == kernels);
  const at::Tensor expected = change_after(
      1, trainer_of(device, options, {.path = Path::kReference, .precision = Precision::kFp32}));
  CHECK(relative_error(change_after(1, *std::move(trainer)), expected) <
        (needs_16_bits ? 0.2 : 1e-3));
}

ML_DEVICE_TEST("past the KL limit an iteration takes no more updates, and the next starts afresh") {
  const Path path = GENERATE_COPY(from_range(test::paths_on(device)));
  Options options = small_options();
  CHECK(must(trainer_of(device, options, {.path = path}).train(5)).at("updates") == 5 * 6);
  options.max_kl = 1e-6F;
  const Metrics stopped = must(trainer_of(device, options, {.path = path}).train(5));
  CHECK(stopped.at("updates") == 5);
  CHECK(stopped.at("skipped_updates") == 0);
}

// Its outputs are its parameters. The targets hold the rewards, whatever normalising does.
ML_DEVICE_TEST("a network of one's own learns 1 / (1 - gamma) under a time limit, else 1") {
  const bool terminates = GENERATE(false, true);
  const at::Tensor outputs = at::zeros({1, 3}, device).requires_grad_();
  const CustomNetwork network{{{"outputs", outputs}},
                              [=](const at::Tensor& x) { return outputs + (0 * x); }};
  Options options = small_options();
  options.gamma = 0.75F;
  options.reward_scale = 1;
  options.optimizer.learning_rate = 0.1F;
  Trainer trainer = must(Trainer::create(std::make_shared<OneStep>(4, terminates, 1, device),
                                         network, options, {.planned_steps = 2400}));
  must(trainer.train(100));
  CHECK(trainer.execution().path == (device.is_cuda() ? Path::kGraph : Path::kReference));
  CHECK(test::weights_of(must(trainer.checkpoint()))[2].item<double>() ==
        Approx(terminates ? 1 : 4).margin(0.05));
}

ML_DEVICE_TEST("entropy starts at that of even chances for the legal actions") {
  Options options = small_options();
  options.optimizer.learning_rate = 1e-9F;
  const double even = ((std::log(4) + (5 * std::log(3))) / 6) + (std::numbers::ln2 / 2);
  CHECK(must(trainer_of(device, options, {}).train(1)).at("entropy") == Approx(even).epsilon(1e-3));
}

// The policy keeps to the first action, which pays 1 in the even contexts.
ML_DEVICE_TEST("a value that is half of each return explains three quarters of their variance") {
  const at::Tensor weights = at::zeros({6, 3}, device).requires_grad_();
  const auto forward = [=](const at::Tensor& x) {
    const at::Tensor is_even = x.slice(1, 0, 6, 2).sum(1, /*keepdim=*/true);
    return x.mm(weights) + at::cat({50 + (0 * is_even), 0 * is_even, is_even / 2}, 1);
  };
  Options options = small_options();
  options.gamma = 0;
  options.optimizer.learning_rate = 1e-9F;
  Trainer trainer = must(Trainer::create(std::make_shared<Matching>(12, std::vector{2}, device),
                                         CustomNetwork{{{"weights", weights}}, forward}, options));
  for (const int iterations : {1, 5})
    CHECK(must(trainer.train(iterations)).at("explained_variance") == Approx(0.75));
}

ML_DEVICE_TEST("a reward that is not a number is a numerical error") {
  Trainer trainer =
      must(Trainer::create(std::make_shared<OneStep>(16, true, NAN, device), small_options(),
                           {.path = GENERATE(Path::kReference, Path::kFused)}));
  CHECK(kind_of(trainer.train(2).status()) == ErrorKind::kNumerical);
}

TEST_CASE("options that cannot work are refused with their keys") {
  const auto refusal = [](const Options& options) {
    const Status status =
        Trainer::create(std::make_shared<OneStep>(4, true, 1, at::kCPU), options).status();
    CHECK(kind_of(status) == ErrorKind::kConfiguration);
    return message_of(status);
  };
  CHECK_THAT(refusal({.lambda = 2}), Contains("ppo.lambda"));
  CHECK_THAT(refusal({.horizon = 2, .minibatches = 5}),
             Contains("ppo.minibatches") && Contains("ppo.horizon"));
  CHECK_THAT(refusal({.horizon = 4096, .epochs = 100, .minibatches = 100}), Contains("limit"));
}

}  // namespace
}  // namespace ml::ppo
