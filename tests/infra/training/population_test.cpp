// Runs that share their launches, against the same runs alone.
#include <algorithm>
#include <functional>
#include <future>
#include <latch>
#include <string>
#include <vector>

#include <ml/core/device/executor.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/device/memory.hpp>
#include <ml/core/env/market_env.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/direct/trainer.hpp>
#include <ml/dqn/trainer.hpp>
#include <ml/ppo/trainer.hpp>

#include "support/devices.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

// Runs differ in their seed, their span and their learning rate.
GuardedTrainer population_member(const std::string& model, int run, const Market& market,
                                 Device device) {
  const Span span{10L * run, market.size() - (7L * run)};
  const Execution execution{
      .seed = 100U + run,
      .kernels = model.ends_with("generic") ? Kernels::kGeneric : Kernels::kAuto};
  const OptimizerOptions optimizer{.learning_rate = 1e-4F * static_cast<float>(1 + run)};
  if (model == "direct") {
    return must(direct::Trainer::create(market, span, {.optimizer = optimizer}, device, execution));
  }
  const auto env = must(MarketEnv::create(market, span,
                                          {.count = 128,
                                           .episode_bars = 40,
                                           .seed = execution.seed,
                                           .router = model.ends_with("generic")},
                                          device));
  const int width = device.is_cuda() ? 256 : 8;
  if (model.starts_with("ppo")) {
    const ppo::Options options{.trunk = {width, width},
                               .horizon = 12,
                               .epochs = 2,
                               .minibatches = 2,
                               .optimizer = optimizer};
    return must(ppo::Trainer::create(env, options, execution));
  }
  const dqn::Options options{
      .head = dqn::Head::kCategorical,
      .trunk = {width, model == "dqn wide" ? 2 * width : width},  // too wide for sm90-paths
      .stream_width = width,
      .noisy = true,
      .replay = model == "dqn by rank" ? dqn::Sampling::kRank : dqn::Sampling::kProportional,
      .replay_capacity = 4096,
      .warmup_steps = 0,
      .batch = model == "dqn by rank" ? 96 : 128,
      .updates = 1,
      .optimizer = optimizer};
  return must(dqn::Trainer::create(env, options, execution));
}

State state_of(Trainable& trainer) {
  State state;
  trainer.declare(state);
  return state;
}

// With the priorities, which show a last bit long before the weights do.
std::string state_sha256(Trainable& trainer) {
  Checkpoint saved;
  state_of(trainer).save(saved);
  return weights_sha256(saved);
}

std::vector<std::string> on_workers(Device device, int workers, int runs,
                                    const std::function<std::string(int run)>& train) {
  std::vector<std::string> results(runs);
  std::vector<std::future<Status>> ends(runs);
  Executor executor({.devices = {device}, .workers = workers});
  for (int run = 0; run < runs; ++run) {
    ends[run] = executor.submit([&, run](Device) {
      results[run] = train(run);
      return ok();
    });
  }
  for (std::future<Status>& end : ends) must(end.get());
  return results;
}

ML_DEVICE_TEST("a run in a population ends in the state that it has alone, and resumes") {
  const std::string model =
      GENERATE("dqn", "dqn by rank", "dqn generic", "ppo", "ppo generic", "direct");
  CAPTURE(model);
  // More than one population holds. They call at their own pace, and end at different times.
  const int runs = device.is_cuda() ? 11 : 2;
  const int calls = device.is_cuda() ? 6 : 2;
  const Market market = market_of(thin_bars(1500));
  const auto train = [&](int run, std::latch* start) {
    GuardedTrainer trainer = population_member(model, run, market, device);
    const Status first = trainer.train(8).status();
    if (start != nullptr) start->arrive_and_wait();
    if (!first.ok()) return std::string(message_of(first));
    for (int call = 0; call < calls + (run % 3); ++call) {
      if (start != nullptr && run % 4 == 1 && call == 1) {
        Checkpoint saved;
        state_of(trainer).save(saved);
        trainer = population_member(model, run, market, device);
        must(state_of(trainer).restore(saved));
      }
      must(trainer.train(11 + (run % 2)));
    }
    return state_sha256(trainer);
  };

  const std::int64_t before = shared_iterations();
  std::vector<std::string> alone =
      on_workers(device, 1, runs, [&](int run) { return train(run, nullptr); });
  CHECK(shared_iterations() == before);
  std::latch start(runs);
  CHECK(on_workers(device, runs, runs, [&](int run) { return train(run, &start); }) == alone);
  CHECK((shared_iterations() > before) == device.is_cuda());
  std::ranges::sort(alone);
  CHECK(std::ranges::adjacent_find(alone) == alone.end());
}

// Short enough for tools/kernel-check: the runs stop as soon as some of them have shared a launch.
TEST_CASE("the first shared iteration gives the state of a run alone", "[gpu]") {
  constexpr int kRuns = 3;
  constexpr int kUntilCaptured = 6;  // iterations
  constexpr int kMaxCalls = 1000;
  const Device device(at::kCUDA, 0);
  const Market market = market_of(thin_bars(1500));
  for (const char* model :
       {"dqn", "dqn by rank", "dqn wide", "dqn generic", "ppo", "ppo generic", "direct"}) {
    DYNAMIC_SECTION(model) {
      const std::int64_t before = shared_iterations();
      std::vector<int> calls(kRuns);
      std::latch start(kRuns);
      const std::vector<std::string> together = on_workers(device, kRuns, kRuns, [&](int run) {
        GuardedTrainer trainer = population_member(model, run, market, device);
        const Status first = trainer.train(kUntilCaptured).status();
        start.arrive_and_wait();
        must(first);
        for (; shared_iterations() == before && calls[run] < kMaxCalls; ++calls[run])
          must(trainer.train(1));
        return state_sha256(trainer);
      });
      CHECK(shared_iterations() > before);
      CHECK(together == on_workers(device, 1, kRuns, [&](int run) {
              GuardedTrainer trainer = population_member(model, run, market, device);
              must(trainer.train(kUntilCaptured));
              for (int call = 0; call < calls[run]; ++call) must(trainer.train(1));
              return state_sha256(trainer);
            }));
    }
  }
}

TEST_CASE("runs on one span share its bars on a GPU", "[gpu]") {
  const std::string model = GENERATE("ppo", "direct");
  CAPTURE(model);
  const Device device(at::kCUDA, 0);
  const auto bytes_of_second_run = [&](std::int64_t bars) {
    const Market market = market_of(thin_bars(bars));
    const GuardedTrainer first = population_member(model, 0, market, device);
    const std::int64_t before = memory_use(device).bytes;
    const GuardedTrainer second = population_member(model, 0, market, device);
    return memory_use(device).bytes - before;
  };
  // A copy of any one of its tensors would take at least 4 bytes more for each further bar.
  CHECK(bytes_of_second_run(401'500) - bytes_of_second_run(1500) < 4 * 400'000);
}

// A missing fence in a kernel shows only beside other kernels, in one update of a thousand.
ML_DEVICE_TEST("long runs on a crowded card end in the state of a run alone") {
  const std::string model = GENERATE("dqn", "dqn wide", "dqn generic", "ppo", "direct");
  CAPTURE(model);
  const int runs = device.is_cuda() ? 16 : 2;
  const int iterations = device.is_cuda() ? 3000 : 12;
  const Market market = market_of(thin_bars(1500));
  const auto train = [&](int /*run*/) {
    GuardedTrainer trainer = population_member(model, 0, market, device);
    const Status trained = trainer.train(iterations).status();
    return trained.ok() ? state_sha256(trainer) : std::string();
  };
  const std::string alone = on_workers(device, 1, 1, train).front();
  REQUIRE(!alone.empty());
  CHECK(on_workers(device, runs, runs, train) == std::vector(runs, alone));
}

}  // namespace
}  // namespace ml::test
