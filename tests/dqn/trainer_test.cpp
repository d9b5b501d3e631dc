#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include <catch2/catch.hpp>

#include <ml/base/options.hpp>
#include <ml/dqn/entry.hpp>
#include <ml/dqn/trainer.hpp>

#include "dqn/collector/collector.hpp"
#include "dqn/q_network.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"
#include "toy_env.hpp"

namespace ml::dqn {
namespace {

using Catch::Contains;
using test::Matching;
using test::must;
using test::OneStep;
using test::relative_error;

Options small_options() {
  return {.trunk = {16},
          .stream_width = 16,
          .atoms = 21,
          .value_range = 5,
          .gamma = 0.5F,
          .n_step = 2,
          .target_rate = 0.1F,
          .epsilon = 0.3F,
          .final_epsilon = 0,
          .replay_capacity = 2000,
          .warmup_steps = 100,
          .batch = 50,
          .updates = 2,
          .learning_rate = 0.01F};
}

std::vector<Path> paths_on(Device device) {
  if (device.is_cuda()) return {Path::kReference, Path::kGraph, Path::kFused};
  return {Path::kReference, Path::kFused};
}

Checkpoint train_briefly(Device device, const Execution& execution, const Options& options,
                         const std::vector<int>& calls) {
  Trainer trainer = must(Trainer::create(std::make_shared<Matching>(37, std::vector{4, 2}, device),
                                         options, execution));
  for (const int iterations : calls) must(trainer.train(iterations));
  return must(trainer.checkpoint());
}

at::Tensor tensor_of(const HostTensor& stored) {
  at::Tensor tensor = at::empty(stored.shape);
  std::memcpy(tensor.data_ptr(), stored.bytes.data(), stored.bytes.size());
  return tensor;
}

at::Tensor weights_of(const Checkpoint& checkpoint) {
  std::vector<at::Tensor> parts;
  for (const auto& [name, stored] : checkpoint.tensors)
    parts.push_back(tensor_of(stored).flatten());
  return at::cat(parts);
}

PolicyRunner runner_of(const Checkpoint& checkpoint) {
  return must(PolicyRunner::create(must(entry().load(checkpoint))->policy()));
}

ML_DEVICE_TEST("every path learns a task with other branch sizes, and takes no illegal action") {
  const Path path = GENERATE_COPY(from_range(paths_on(device)));
  const Precision precision = GENERATE(Precision::kAuto, Precision::kFp16);
  CAPTURE(name_of(path), name_of(precision));
  const std::vector branches = {6, 2, 3, 4};
  const auto env = std::make_shared<Matching>(30, branches, device);
  Options options = small_options();
  options.n_step = 1;
  Trainer trainer = must(Trainer::create(
      env, options, {.seed = 1, .path = path, .precision = precision, .planned_steps = 30 * 150}));
  CHECK(must(trainer.train(3)).at("reward") < 0.8);
  must(trainer.train(147));
  const Metrics metrics = must(trainer.train(10));
  CHECK(metrics.at("reward") > 0.95);
  CHECK(metrics.at("updates") + metrics.at("skipped_updates") == 2 * (160 - 3));
  CHECK(trainer.steps() == 30 * 160);
  CHECK(env->illegal_actions() == 0);

  PolicyRunner runner = runner_of(must(trainer.checkpoint()));
  for (int context = 0; context < Matching::kContexts; ++context) {
    std::array<float, Matching::kContexts> observation{};
    observation.at(context) = 1;
    const at::Tensor mask = env->buffers().mask[(context + 2) % 6].cpu();  // 160 steps on
    std::vector<int> action(4);
    runner.act(observation, {mask.data_ptr<std::uint8_t>(), 15}, action);
    CHECK(action == std::vector{context, context % 2, context % 3, context % 4});
  }
}

ML_DEVICE_TEST("truncation bootstraps, and termination does not") {
  const Path path = GENERATE(Path::kReference, Path::kFused);
  const bool terminates = GENERATE(false, true);
  Options options = small_options();
  options.gamma = 0.75F;
  Trainer trainer = must(Trainer::create(std::make_shared<OneStep>(16, terminates, 1, device),
                                         options, {.path = path, .planned_steps = 16 * 200}));
  must(trainer.train(200));
  PolicyRunner runner = runner_of(must(trainer.checkpoint()));
  for (const float value : runner.scores(std::array{0.0F})) {
    CHECK(value == Approx(terminates ? 1 : 4).margin(0.1));
  }
}

ML_DEVICE_TEST("a seed fixes the weights, however the iterations are split among calls") {
  const Path path = GENERATE_COPY(from_range(paths_on(device)));
  const auto hash = [&](std::uint64_t seed, const std::vector<int>& calls) {
    return weights_sha256(train_briefly(device, {seed, path}, small_options(), calls));
  };
  CHECK(hash(1, {20}) == hash(1, {1, 7, 0, 12}));
  CHECK(hash(1, {20}) != hash(2, {20}));
}

ML_DEVICE_TEST("whole fused iterations agree with reference ones") {
  Options options = small_options();
  options.accumulation = GENERATE(1, 3);
  // Rounding would move priorities, and with them the draws.
  options.replay = Sampling::kUniform;
  const auto weights = [&](Path path, int iterations) {
    return weights_of(
        train_briefly(device, {3, path, Precision::kFp32, 500}, options, {iterations}));
  };
  const at::Tensor start = weights(Path::kReference, 0);
  CHECK(relative_error(weights(Path::kFused, 8) - start, weights(Path::kReference, 8) - start) <
        1e-3);
}

TEST_CASE("graph replay gives the weights of eager steps, bit for bit", "[gpu]") {
  const Precision precision = GENERATE(Precision::kFp32, Precision::kAuto);
  const auto hash = [&](Path path) {
    return weights_sha256(
        train_briefly(Device(at::kCUDA, 0), {3, path, precision, 1000}, small_options(), {80}));
  };
  CHECK(hash(Path::kGraph) == hash(Path::kReference));
}

ML_DEVICE_TEST("a million random actions are all legal, and even among those") {
  const auto env = std::make_shared<Matching>(6000, std::vector{4, 2}, device);
  Replay replay = must(Replay::create(env->spec(), {.capacity = 6000, .batch = 1}, device));
  Collector collector(env, {.first = 1}, 9);
  for (int step = 0; step < 170; ++step) {
    env->buffers().action.fill_(-1);
    collector.step(replay);
    REQUIRE(env->buffers().action.min().item<int>() == 0);
  }
  CHECK(env->illegal_actions() == 0);
  // The first branch has 4 legal actions in one context and 3 in five; the second 1 or 2.
  const double chance = ((((1 / 4.0) + (5 / 3.0)) / 6) + 0.75) / 2;
  CHECK(collector.rewards().take() / 170 == Approx(chance).margin(0.002));
}

TEST_CASE("the policy in a checkpoint scores as the network does without noise") {
  const Checkpoint checkpoint = train_briefly(at::kCPU, {}, small_options(), {10});
  const QShape shape{6, {4, 2}, {16}, 16, 21, 5};
  const Network network = must(make_q_network(shape));
  const at::Tensor parameters = at::zeros({network.parameter_size()}, at::kDouble);
  std::int64_t count = 0;
  for (const auto& [name, view] : network.named(parameters)) {
    count += view.copy_(tensor_of(checkpoint.tensors.at(name))).numel();
  }
  const std::vector observation = {0.3F, -1.0F, 2.0F, 0.0F, 0.5F, -0.2F};
  const auto heads =
      network.forward(parameters, at::tensor(observation).unsqueeze(0), {}, Precision::kFp32);
  std::vector<at::Tensor> expected;
  for (const at::Tensor& advantage : {heads[1].view({4, 21}), heads[2].view({2, 21})}) {
    expected.push_back(
        ((heads[0] + advantage - advantage.mean(0)).softmax(1) * at::linspace(-5, 5, 21)).sum(1));
  }
  PolicyRunner runner = runner_of(checkpoint);
  const auto scores = runner.scores(observation);
  CHECK(relative_error(at::tensor(std::vector(scores.begin(), scores.end())), at::cat(expected)) <
        1e-5);

  const ModelMetadata metadata = must(entry().load(checkpoint))->metadata();
  CHECK(metadata.parameters == count);
  CHECK(metadata.trained_steps == 370);
}

TEST_CASE("a checkpoint that does not fit its description is refused") {
  const Checkpoint good = train_briefly(at::kCPU, {}, small_options(), {0});
  const auto refusal = [&](const auto& spoil) {
    Checkpoint checkpoint = good;
    spoil(checkpoint);
    const Status status = entry().load(checkpoint).status();
    CHECK(kind_of(status) == ErrorKind::kCheckpoint);
    return message_of(status);
  };
  CHECK_THAT(refusal([](auto& c) { c.tensors.erase("value.bias"); }), Contains("value.bias"));
  CHECK_THAT(refusal([](auto& c) { c.metadata["dqn.atoms"] = "20"; }), Contains("value.weight"));
  CHECK_THAT(refusal([](auto& c) { c.metadata.erase("branches"); }), Contains("branches"));
  CHECK_THAT(refusal([](auto& c) { c.metadata["branches"] = "[2000000000]"; }), Contains("limit"));
  CHECK_THAT(refusal([](auto& c) { c.metadata["dqn.version"] = "2"; }), Contains("newer"));
}

ML_DEVICE_TEST("a reward that is not a number is a numerical error") {
  Trainer trainer =
      must(Trainer::create(std::make_shared<OneStep>(16, true, NAN, device), small_options(),
                           {.path = GENERATE(Path::kReference, Path::kFused)}));
  CHECK(kind_of(trainer.train(20).status()) == ErrorKind::kNumerical);
}

TEST_CASE("options that cannot work are refused with their key") {
  const auto create = [](const Options& options, Path path = Path::kAuto) {
    return Trainer::create(std::make_shared<OneStep>(16, true, 1, at::kCPU), options,
                           {.path = path});
  };
  const auto refusal = [&](const Options& options) {
    const Status status = create(options, Path::kFused).status();
    CHECK(kind_of(status) == ErrorKind::kConfiguration);
    return message_of(status);
  };
  CHECK_THAT(refusal({.trunk = {}}), Contains("dqn.trunk"));
  CHECK_THAT(refusal({.gamma = 1}), Contains("dqn.gamma"));
  CHECK_THAT(refusal({.n_step = 3, .replay_capacity = 47}), Contains("dqn.replay_capacity"));
  CHECK_THAT(refusal({.updates = 1000, .accumulation = 2}), Contains("dqn.accumulation"));
  CHECK_THAT(refusal({.stream_width = 20}), Contains("dqn.stream_width"));
  CHECK(must(create({.stream_width = 20})).execution().path == Path::kReference);
}

TEST_CASE("a short span gets a warning and smaller sizes, which the options then hold") {
  const auto recipe = entry().make_recipe();
  OptionSet options;
  recipe->declare(options);
  const Sizing small = must(recipe->fit({.bars = 300}));
  const Sizing large = must(entry().make_recipe()->fit({.bars = 100'000}));
  CHECK(large.warnings.empty());
  REQUIRE(small.warnings.size() == 1);
  CHECK_THAT(small.warnings[0], Contains("300 bars"));
  CHECK(small.steps < large.steps / 10);
  CHECK(small.environments < large.environments);
  CHECK(must(options.find("dqn.environments"))->text() == concat(small.environments));
  CHECK_THAT(must(recipe->fit({.bars = 100'000, .steps = 10})).warnings.at(0),
             Contains("nothing is learned"));
}

}  // namespace
}  // namespace ml::dqn
