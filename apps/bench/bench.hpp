#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <ml/base/options.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/training/trainable.hpp>

namespace ml::bench {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

struct Arguments {
  std::string workload;
  std::string device = "auto";
  std::string path = "auto";
  std::string precision = "auto";
  std::string kernels = "auto";
  std::uint64_t seed = 0;
  double seconds = 8;
  int runs = 1;
  bool stops_at_goal = false;
  std::vector<std::string> settings;  // each is "key=value"
};

inline Result<Execution> execution_of(const Arguments& arguments, int run = 0) {
  Execution execution{.seed = arguments.seed + run};
  OptionSet flags;
  ML_RETURN_IF_ERROR(flags.add("--path", execution.path, kPathNames, "").set(arguments.path));
  ML_RETURN_IF_ERROR(
      flags.add("--precision", execution.precision, kPrecisionNames, "").set(arguments.precision));
  ML_RETURN_IF_ERROR(
      flags.add("--kernels", execution.kernels, kKernelsNames, "").set(arguments.kernels));
  return execution;
}

inline Status apply_all(const std::vector<std::string>& settings, OptionSet& keys) {
  for (const std::string& setting : settings) {
    const std::size_t sign = std::min(setting.find('='), setting.size());
    ML_RETURN_IF_ERROR(
        keys.set(setting.substr(0, sign), setting.substr(std::min(sign + 1, setting.size()))));
  }
  return ok();
}

// What a result starts with.
inline Json heading_of(const Arguments& arguments, Device device) {
  return {{"workload", arguments.workload},
          {"changed", arguments.settings},
          {"device", device.str()},
          {"hardware", capabilities_of(device).name}};
}

// "delta-step", "mamba2-step", and "forecast-NAME" for each forecaster.
std::vector<std::string> forecaster_workloads();
Result<Json> time_forecaster(const Arguments& arguments, Device device);

// `policy` is the network of the dqn workload.
Result<Json> time_inference(const Arguments& arguments, const Policy& policy, Device device);

// The critical bandwidths of a batch of fp32 samples, and their gradients. Every second sample is
// normal, and the others have two modes.
Result<Json> time_modes(const Arguments& arguments, Device device);

// It has the keys under synthetic, and runs on the CPU.
Result<Json> time_portfolio(const Arguments& arguments);

Result<GuardedTrainer> make_direct_trainer(const Arguments& arguments, Device device, int run);

using TrainerOfRun = std::function<Result<GuardedTrainer>(int run)>;

// Trains all the runs at once, on the executor that studies use. Their steps count from their
// common start until the last has ended, and are compared with the steps in a second of a run
// `alone`.
Result<Json> time_together(const Arguments& arguments, Device device, const TrainerOfRun& make,
                           int iterations_per_call, double alone);

}  // namespace ml::bench
