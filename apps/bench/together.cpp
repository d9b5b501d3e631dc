#include <algorithm>
#include <chrono>
#include <cmath>
#include <latch>
#include <limits>
#include <vector>

#include <ml/core/device/executor.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/device/guarded.hpp>

#include "bench.hpp"
#include "workloads.hpp"

namespace ml::bench {
namespace {

struct Timing {
  Clock::time_point start;
  Clock::time_point end;
  std::int64_t steps = 0;
  std::int64_t iterations = 0;
  double last_reward = 0;
  Json iterations_to_goal;
};

// Where all runs wait for each other.
struct Latches {
  std::latch captured;
  std::latch ready;
  std::latch ended;  // so that no trainer is taken down while another is timed
};

// Setting up, capturing and forming the populations come before the start.
Result<Timing> time_run(const TrainerOfRun& make, int run, int iterations_per_call,
                        const Arguments& arguments, Latches& latches) {
  Result<GuardedTrainer> trainer = guarded([&] { return make(run); });
  Status status = trainer.status();
  Timing timing;
  const auto train = [&] {
    if (!status.ok()) return;
    const Result<Metrics> metrics = trainer->train(iterations_per_call);
    status = metrics.status();
    if (!status.ok()) return;
    timing.last_reward = metrics->at("reward");
    if (timing.iterations_to_goal.is_null() && timing.last_reward >= kGoalReward)
      timing.iterations_to_goal = trainer->steps() / trainer->steps_per_iteration();
  };
  train();
  train();
  latches.captured.arrive_and_wait();
  train();
  latches.ready.arrive_and_wait();

  timing.start = timing.end = Clock::now();
  const auto goes_on = [&] {
    if (timing.iterations == 0) return true;
    return (!arguments.stops_at_goal || timing.iterations_to_goal.is_null()) &&
           timing.end - timing.start < std::chrono::duration<double>(arguments.seconds);
  };
  while (status.ok() && goes_on()) {
    train();
    timing.end = Clock::now();
    timing.iterations += iterations_per_call;
  }
  latches.ended.arrive_and_wait();
  ML_RETURN_IF_ERROR(status);
  timing.steps = timing.iterations * trainer->steps_per_iteration();
  return timing;
}

}  // namespace

Result<Json> time_together(const Arguments& arguments, Device device, const TrainerOfRun& make,
                           int iterations_per_call, double alone) {
  Latches latches{std::latch(arguments.runs), std::latch(arguments.runs),
                  std::latch(arguments.runs)};
  std::vector<Result<Timing>> timings(arguments.runs);
  std::vector<std::future<Status>> ends(arguments.runs);
  Executor executor({.devices = {device}, .workers = arguments.runs});
  for (int run = 0; run < arguments.runs; ++run) {
    ends[run] = executor.submit([&, run](Device) {
      timings[run] = time_run(make, run, iterations_per_call, arguments, latches);
      return ok();  // a run that is tried again alone would measure something else
    });
  }

  Timing all{.start = Clock::time_point::max(), .last_reward = std::numeric_limits<double>::max()};
  Json to_goal;
  for (int run = 0; run < arguments.runs; ++run) {
    ML_RETURN_IF_ERROR(ends[run].get());
    ML_ASSIGN_OR_RETURN(const Timing timing, timings[run]);
    all = {std::min(all.start, timing.start), std::max(all.end, timing.end),
           all.steps + timing.steps, all.iterations + timing.iterations,
           std::min(all.last_reward, timing.last_reward)};
    to_goal.push_back(timing.iterations_to_goal);
  }
  const std::chrono::duration<double> seconds = all.end - all.start;
  const double steps_per_s = static_cast<double>(all.steps) / seconds.count();
  const double iterations = static_cast<double>(all.iterations) / arguments.runs;
  Json result{{"runs", arguments.runs},
              {"iteration_us", std::round(seconds.count() / iterations * 1e7) / 10},
              {"env_steps_per_s", std::llround(steps_per_s)},
              {"times_one", steps_per_s / alone},
              {"shared_iterations", shared_iterations()},
              {"iterations", all.iterations},
              {"min_last_reward", all.last_reward}};
  if (arguments.stops_at_goal) result["iterations_to_goal"] = to_goal;
  return result;
}

}  // namespace ml::bench
