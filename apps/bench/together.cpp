#include <algorithm>
#include <chrono>
#include <cmath>
#include <latch>
#include <limits>
#include <vector>

#include <ml/core/device/executor.hpp>
#include <ml/core/device/guarded.hpp>

#include "bench.hpp"

namespace ml::bench {
namespace {

struct Timing {
  Clock::time_point start;
  Clock::time_point end;
  std::int64_t steps = 0;
  double last_reward = 0;
};

// Setting up and capturing come before the start.
Result<Timing> time_run(const TrainerOfRun& make, int run, int iterations_per_call, double seconds,
                        std::latch& ready) {
  Result<GuardedTrainer> trainer = guarded([&] { return make(run); });
  const Status warm =
      trainer.ok() ? trainer->train(iterations_per_call).status() : trainer.status();
  ready.arrive_and_wait();
  ML_RETURN_IF_ERROR(warm);

  Timing timing{.start = Clock::now(), .steps = -trainer->steps()};
  do {
    ML_ASSIGN_OR_RETURN(const Metrics metrics, trainer->train(iterations_per_call));
    timing.last_reward = metrics.at("reward");
    timing.end = Clock::now();
  } while (timing.end - timing.start < std::chrono::duration<double>(seconds));
  timing.steps += trainer->steps();
  return timing;
}

}  // namespace

Result<Json> time_together(const Arguments& arguments, Device device, const TrainerOfRun& make,
                           int iterations_per_call, double alone) {
  std::latch ready(arguments.runs);
  std::vector<Result<Timing>> timings(arguments.runs);
  std::vector<std::future<Status>> ends(arguments.runs);
  Executor executor({.devices = {device}, .workers = arguments.runs});
  for (int run = 0; run < arguments.runs; ++run) {
    ends[run] = executor.submit([&, run](Device) {
      timings[run] = time_run(make, run, iterations_per_call, arguments.seconds, ready);
      return ok();  // a run that is tried again alone would measure something else
    });
  }

  Timing all{.start = Clock::time_point::max(), .last_reward = std::numeric_limits<double>::max()};
  for (int run = 0; run < arguments.runs; ++run) {
    ML_RETURN_IF_ERROR(ends[run].get());
    ML_ASSIGN_OR_RETURN(const Timing timing, timings[run]);
    all = {std::min(all.start, timing.start), std::max(all.end, timing.end),
           all.steps + timing.steps, std::min(all.last_reward, timing.last_reward)};
  }
  const std::chrono::duration<double> seconds = all.end - all.start;
  const double steps_per_s = static_cast<double>(all.steps) / seconds.count();
  return Json{{"runs", arguments.runs},
              {"env_steps_per_s", std::llround(steps_per_s)},
              {"times_one", steps_per_s / alone},
              {"min_last_reward", all.last_reward}};
}

}  // namespace ml::bench
