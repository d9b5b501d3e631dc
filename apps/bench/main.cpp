// mltrade-bench: times the product's own trainer and environment, and prints one line of JSON.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

#include <ml/base/build.hpp>
#include <ml/base/market/synthetic/detail/benchmark_market.hpp>
#include <ml/base/options.hpp>
#include <ml/core/device/executor.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/env/market_env.hpp>
#include <ml/dqn/trainer.hpp>
#include <ml/ppo/trainer.hpp>

#include "bench.hpp"
#include "workloads.hpp"

namespace ml::bench {
namespace {

constexpr std::string_view kModesWorkload = "modes";
constexpr std::string_view kPortfolioWorkload = "portfolio";
constexpr std::array<std::string_view, 3> kInferenceWorkloads = {"infer", "engine", "top-k"};

template <class Trainer, class Options>
Result<GuardedTrainer> create(const std::shared_ptr<Environment>& env, Options options,
                              const Execution& execution,
                              const std::vector<std::string>& settings) {
  OptionSet keys;
  declare(keys, options);
  ML_RETURN_IF_ERROR(apply_all(settings, keys));
  return Trainer::create(env, options, execution);
}

Result<GuardedTrainer> make_trainer(const Arguments& arguments, const Workload& workload,
                                    Device device, int run = 0) {
  if (workload.is_direct()) return make_direct_trainer(arguments, device, run);
  ML_ASSIGN_OR_RETURN(const Execution execution, execution_of(arguments, run));
  static const Result<Market> market = benchmark_market();
  ML_RETURN_IF_ERROR(market.status());
  ML_ASSIGN_OR_RETURN(
      auto env,
      MarketEnv::create(
          *market, {0, market->size()},
          {.count = workload.environments, .episode_bars = 512, .seed = execution.seed}, device));
  if (workload.is_ppo())
    return create<ppo::Trainer>(env, ppo_options(), execution, arguments.settings);
  return create<dqn::Trainer>(env, dqn_options(workload), execution, arguments.settings);
}

Result<Json> measure_inference(const Arguments& arguments, Device device) {
  ML_ASSIGN_OR_RETURN(const GuardedTrainer untrained,
                      make_trainer(arguments, kWorkloads.front(), c10::kCPU));
  ML_ASSIGN_OR_RETURN(const Checkpoint checkpoint, untrained.checkpoint());
  ML_ASSIGN_OR_RETURN(const Policy policy, policy_in(checkpoint));
  return time_inference(arguments, policy,
                        arguments.workload == "infer" ? Device(c10::kCPU) : device);
}

// Like the peers, it times calls that each run several iterations and wait for their mean reward.
// The first, which sets up and captures, counts towards the seconds but not towards the median.
Result<Json> measure(const Arguments& arguments) {
  ML_ASSIGN_OR_RETURN(const Device device, select_device(arguments.device));
  const auto* const agent = std::ranges::find(kWorkloads, arguments.workload, &Workload::name);
  if (agent == kWorkloads.end() && arguments.kernels != "auto") {
    return error(ErrorKind::kConfiguration,
                 "--kernels is only for the workloads of dqn, ppo and direct");
  }
  if (arguments.workload == kModesWorkload) return time_modes(arguments, device);
  if (arguments.workload == kPortfolioWorkload) return time_portfolio(arguments);
  if (std::ranges::count(forecaster_workloads(), arguments.workload) > 0)
    return time_forecaster(arguments, device);
  if (std::ranges::count(kInferenceWorkloads, arguments.workload) > 0)
    return measure_inference(arguments, device);
  const Workload& workload = *agent;
  ML_ASSIGN_OR_RETURN(GuardedTrainer trainer, make_trainer(arguments, workload, device));
  const auto [on_gpu, on_cpu] = workload.is_ppo() ? std::pair(2, 1) : std::pair(50, 10);
  const int per_call = device.is_cuda() ? on_gpu : on_cpu;

  std::vector<double> rewards;
  std::vector<double> iteration_seconds;
  Json seconds_to_goal;
  Metrics last;
  const auto start = Clock::now();
  const double seconds = arguments.stops_at_goal ? 0 : arguments.seconds;
  for (double elapsed = 0; iteration_seconds.size() < 3 || elapsed < seconds;) {
    ML_ASSIGN_OR_RETURN(const Metrics metrics, trainer.train(per_call));
    const double now = std::chrono::duration<double>(Clock::now() - start).count();
    if (!rewards.empty()) iteration_seconds.push_back((now - elapsed) / per_call);
    elapsed = now;
    for (const auto& [name, value] : metrics) last[name] = value;
    rewards.push_back(metrics.at("reward"));
    if (seconds_to_goal.is_null() && rewards.back() >= kGoalReward) seconds_to_goal = now;
  }
  std::ranges::sort(iteration_seconds);
  const double median = iteration_seconds[iteration_seconds.size() / 2];

  Json result = heading_of(arguments, device);
  result.update({{"path", name_of(trainer.execution().path)},
                 {"kernels", name_of(trainer.execution().kernels)},
                 {"precision", name_of(trainer.execution().precision)},
                 {"iteration_us", std::round(median * 1e7) / 10},
                 {"env_steps_per_s",
                  std::llround(static_cast<double>(trainer.steps_per_iteration()) / median)},
                 {"first_reward", rewards.front()},
                 {"last_reward", rewards.back()},
                 {"last_metrics", last}});
  if (!workload.is_direct())
    result.update({{"goal_reward", kGoalReward}, {"seconds_to_goal", seconds_to_goal}});
  if (arguments.runs == 1) return result;

  const auto make = [&](int run) { return make_trainer(arguments, workload, device, run); };
  const auto alone = result["env_steps_per_s"].get<double>();
  ML_ASSIGN_OR_RETURN(result["together"], time_together(arguments, device, make, per_call, alone));
  return result;
}

int run(int argc, char** argv) {
  std::vector<std::string> names = forecaster_workloads();
  names.reserve(names.size() + kWorkloads.size());
  for (const Workload& workload : kWorkloads) names.emplace_back(workload.name);
  names.emplace_back(kModesWorkload);
  names.emplace_back(kPortfolioWorkload);
  names.insert(names.end(), kInferenceWorkloads.begin(), kInferenceWorkloads.end());

  Arguments arguments;
  CLI::App app("Times a training workload, and prints one line of JSON.", "mltrade-bench");
  app.set_version_flag("--version", kVersion);
  app.option_defaults()->always_capture_default();
  app.add_option("workload", arguments.workload)->required()->check(CLI::IsMember(names));
  app.add_option("--device", arguments.device, "auto, cpu or cuda[:N]");
  app.add_option("--path", arguments.path, "auto, reference, graph or fused");
  app.add_option("--precision", arguments.precision, "auto, fp32, bf16 or fp16");
  app.add_option("--kernels", arguments.kernels, "The kernel family")
      ->check(CLI::IsMember(std::vector<std::string>(kKernelsNames.begin(), kKernelsNames.end())));
  app.add_option("--seed", arguments.seed, "Of the agent and its episodes");
  app.add_option("--seconds", arguments.seconds, "How long to train")
      ->check(CLI::Range(0.0, 86400.0));
  app.add_option("--runs", arguments.runs, "Then as long again with this many runs at once")
      ->check(CLI::Range(1, 512));
  app.add_flag("--to-goal", arguments.stops_at_goal,
               "Each of those runs stops at the goal's reward");
  app.add_option("--set", arguments.settings, "KEY=VALUE: change one of the model's options")
      ->allow_extra_args(false);
  app.add_flag("--json")->description("Changes nothing: the result is always JSON");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& failure) {
    return app.exit(failure) == 0 ? 0 : exit_code(ErrorKind::kConfiguration);
  }

  if (arguments.runs > 1) widen_gpu_queues();
  const Result<Json> result = guarded([&] { return measure(arguments); });
  if (!result.ok()) {
    std::cerr << "error: " << message_of(result.status()) << '\n';
    return exit_code(kind_of(result.status()));
  }
  std::cout << result->dump() << '\n';
  return 0;
}

}  // namespace
}  // namespace ml::bench

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) { return ml::bench::run(argc, argv); }
