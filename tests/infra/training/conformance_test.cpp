// What every model in the catalog must do, with each of its variants, on each path that it has.
#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>  // before Catch2, whose CHECK must replace that of c10
#include <absl/strings/str_split.h>

#include <ml/base/options.hpp>
#include <ml/core/env/wrappers.hpp>
#include <ml/core/models/forecaster.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/infra/catalog.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"
#include "support/results.hpp"
#include "support/toy_envs.hpp"

namespace ml::test {
namespace {

struct Variant {
  std::string model;
  std::string settings;  // "key=value ...", without the model's name
  bool is_fused = true;
  Precision precision = Precision::kAuto;
  bool is_curious = false;
  bool is_on_host = false;
};

// Sizes for the toy task, and the iterations that solve it.
std::pair<std::string, int> small_sizes(const std::string& model) {
  if (model == "ppo")
    return {"trunk=32 horizon=6 gamma=0.3 epochs=2 minibatches=2 learning_rate=0.03", 40};
  return {
      "trunk=64 stream_width=32 gamma=0.3 n_step=1 epsilon=0.7 target_rate=0.1 "
      "warmup_steps=100 batch=64 learning_rate=0.01",
      220};
}

std::vector<Variant> variants() {
  return {{"dqn", "head=c51 atoms=11"},
          {.model = "dqn", .settings = "replay=rank target=shared", .precision = Precision::kFp16},
          {"dqn", "head=scalar dueling=false double_q=false noisy=false replay=uniform"},
          {"dqn", "head=qr cvar=0.9 accumulation=2 branching=false epsilon=1 updates=3"},
          {"dqn", "head=iqn quantiles=4", false},
          {"dqn", "regime_heads=true", false},
          {.model = "dqn", .is_curious = true},
          {.model = "dqn", .is_on_host = true},
          {"ppo"},
          {.model = "ppo", .settings = "accumulation=2", .precision = Precision::kFp16},
          {.model = "ppo", .is_curious = true},
          {.model = "ppo", .is_on_host = true}};
}

std::vector<int> branches() { return {4, 2, 3}; }
constexpr int kEnvironments = 30;

struct Candidate {
  std::shared_ptr<Matching> task;
  std::unique_ptr<Trainable> trainer;
};

Result<Candidate> start(const Variant& variant, Device device, Path path, std::uint64_t seed) {
  const auto recipe = must(default_catalog().find(variant.model)).make_recipe(Domain::kControl);
  OptionSet options;
  recipe->declare(options);
  const auto [small, iterations] = small_sizes(variant.model);
  for (const std::string& settings : {small, variant.settings}) {
    for (const auto setting : absl::StrSplit(settings, ' ', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> parts = absl::StrSplit(setting, '=');
      must(options.set(variant.model + "." + parts.first, parts.second));
    }
  }
  Candidate trial{std::make_shared<Matching>(kEnvironments, branches(),
                                             variant.is_on_host ? at::kCPU : device)};
  auto env =
      must(with_curiosity(trial.task, {.weight = variant.is_curious ? 0.5F : 0, .width = 8}, seed));
  if (variant.is_on_host) env = must(on_device(env, device));
  // Schedules need the steps, and only a trainer knows those of an iteration.
  ML_ASSIGN_OR_RETURN(const auto probe,
                      recipe->make_trainer({device, env}, {seed, path, variant.precision}));
  trial.trainer = must(recipe->make_trainer(
      {device, env}, {seed, path, variant.precision, iterations * probe->steps_per_iteration()}));
  return trial;
}

void check_policy_solves_task(const Policy& policy) {
  Matching task(Matching::kContexts, branches(), at::kCPU);
  task.reset();
  const EnvBuffers& io = task.buffers();
  PolicyRunner runner = must(PolicyRunner::create(policy));
  for (int context = 0; context < Matching::kContexts; ++context) {
    std::vector<int> action(3);
    runner.act({io.observation[context].data_ptr<float>(), Matching::kContexts},
               {io.mask[context].data_ptr<std::uint8_t>(), 9}, action,
               static_cast<Regime>(context % 3));
    CHECK(action == std::vector{context % 4, context % 2, context % 3});
  }
}

TEST_CASE("the conformance test knows every model in the catalog") {
  const Catalog catalog = default_catalog();
  for (const ModelEntry& entry : catalog.entries()) {
    // The forecasters and the regression have tests of their own.
    if (entry.make_recipe(Domain::kMarket)->learns_from() != LearnsFrom::kEnvironment) continue;
    CHECK(std::ranges::count(variants(), entry.name, &Variant::model) > 0);
  }
}

ML_DEVICE_TEST("a model learns a trivial task, takes no illegal action, and is saved and loaded") {
  const Variant variant = GENERATE(from_range(variants()));
  const Path path = GENERATE_COPY(from_range(paths_on(device)));
  CAPTURE(variant.model, variant.settings, variant.is_curious, variant.is_on_host, name_of(path));
  if (path == Path::kFused && !variant.is_fused) {
    CHECK(kind_of(start(variant, device, path, 1).status()) == ErrorKind::kConfiguration);
    return;
  }
  const auto [task, trainer] = must(start(variant, device, path, 1));
  CHECK(trainer->execution().path == path);
  CHECK(must(trainer->train(2)).at("reward") < 0.75);
  must(trainer->train(small_sizes(variant.model).second - 2));
  const double reward = must(trainer->train(5)).at("reward");
  CHECK(reward > 0.95);
  CHECK(reward <= 1 + 1e-6);  // so no bonus is in it
  CHECK(task->illegal_actions() == 0);

  const TempDir dir;
  must(save_checkpoint(must(trainer->checkpoint()), dir.path() / "model"));
  const Checkpoint stored = must(load_checkpoint(dir.path() / "model"));
  const auto model = must(default_catalog().load(stored));
  CHECK(model->metadata().name == variant.model);
  CHECK(model->metadata().trained_steps == trainer->steps());
  check_policy_solves_task(must(policy_in(stored)));
}

ML_DEVICE_TEST(
    "a seed fixes the weights however the calls are split, and a graph repeats eager steps") {
  const Variant variant = GENERATE(from_range(variants()));
  CAPTURE(variant.model, variant.settings, variant.is_curious, variant.is_on_host);
  const auto hash = [&](Path path, std::uint64_t seed, const std::vector<int>& calls) {
    const Candidate trial = must(start(variant, device, path, seed));
    for (const int iterations : calls) must(trial.trainer->train(iterations));
    return weights_sha256(must(trial.trainer->checkpoint()));
  };
  for (const Path path : paths_on(device)) {
    if (path == Path::kFused && !variant.is_fused) continue;
    CAPTURE(name_of(path));
    const std::string whole = hash(path, 1, {12});
    CHECK(whole == hash(path == Path::kGraph ? Path::kReference : path, 1, {1, 4, 0, 7}));
    CHECK(whole != hash(path, 2, {12}));
  }
}

State state_of(const Candidate& trial) {
  State state;
  trial.trainer->declare(state);
  return state;
}

Checkpoint saved(const Candidate& trial) {
  Checkpoint checkpoint;
  state_of(trial).save(checkpoint);
  return checkpoint;
}

ML_DEVICE_TEST("a trainer that is restored from its state goes on as the first one does") {
  const Variant variant = GENERATE(from_range(variants()));
  for (const Path path : paths_on(device)) {
    if (path == Path::kFused && !variant.is_fused) continue;
    CAPTURE(variant.model, variant.settings, variant.is_curious, variant.is_on_host, name_of(path));
    const Candidate unbroken = must(start(variant, device, path, 1));
    must(unbroken.trainer->train(1));
    for (const int more : {3, 3, 3}) {  // from within a DQN's warm-up, from its end, and later
      const Candidate resumed = must(start(variant, device, path, 1));
      must(state_of(resumed).restore(saved(unbroken)));
      CHECK(must(resumed.trainer->train(more)) == must(unbroken.trainer->train(more)));
      const Checkpoint actual = saved(resumed);
      const Checkpoint expected = saved(unbroken);
      for (const auto& [name, tensor] : expected.tensors) {
        if (actual.tensors.at(name) != tensor) UNSCOPED_INFO(name << " differs");
      }
      CHECK((actual == expected));
    }
    must(state_of(must(start(variant, at::kCPU, Path::kAuto, 1))).restore(saved(unbroken)));
  }
}

}  // namespace
}  // namespace ml::test
