// The forecasters' workloads: the two step kernels, and each model's update and streaming step.
#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/memory.hpp>
#include <ml/core/models/forecaster.hpp>
#include <ml/supervised/entries.hpp>
#include <ml/supervised/recurrence.hpp>
#include <ml/supervised/trainer.hpp>

#include "bench.hpp"
#include "timing.hpp"

namespace ml::bench {
namespace {

constexpr std::string_view kModelPrefix = "forecast-";

struct ForecasterTimes {
  ExecutionChoice choice;
  std::map<std::string, double> figures;
};

Result<ForecasterTimes> time_kernel(bool is_delta, Device device, double seconds) {
  constexpr int kWidth = 128;
  ForecasterTimes times{.choice = {.path = Path::kFused}};
  for (const int heads : {16, 4096}) {
    const at::Tensor k = noise({heads, kWidth}, -1, 1, device, 1);
    const supervised::Recurrence inputs{
        .q = noise({heads, kWidth}, -0.1F, 0.1F, device, 2),
        .k = k / k.norm(2, {1}, /*keepdim=*/true),
        .v = noise({heads, kWidth}, -1, 1, device, 3),
        .g = noise({heads}, -1e-3F, 0, device, 4),
        .beta = is_delta ? noise({heads}, 0, 1, device, 5) : at::Tensor()};
    const at::Tensor state = noise({heads, kWidth, kWidth}, -1, 1, device);
    const at::Tensor output = at::empty_like(inputs.v);
    const at::Tensor spare = at::empty_like(state);
    const auto step = [&] { return supervised::scan_step(inputs, state, output); };
    const auto copy = [&] {
      spare.copy_(state);
      return ok();
    };
    ML_ASSIGN_OR_RETURN(times.figures[concat("step_us_", heads)],
                        replayed_us(step, device, seconds / 4));
    ML_ASSIGN_OR_RETURN(times.figures[concat("copy_us_", heads)],
                        replayed_us(copy, device, seconds / 4));
  }
  return times;
}

// For one bar of one instrument, by a model that has just been made.
Result<double> bar_us(const ModelEntry& entry, Device device, double seconds) {
  constexpr int kFeatures = 42;
  const Series bars{noise({1000, kFeatures}, -2, 2, device), noise({1000, 1}, -2, 2, device)};
  const auto recipe = entry.make_recipe(Domain::kMarket);
  ML_ASSIGN_OR_RETURN(const auto trainer,
                      recipe->make_trainer({.device = device, .series = bars}, {}));
  ML_ASSIGN_OR_RETURN(const Checkpoint checkpoint, trainer->checkpoint());
  ML_ASSIGN_OR_RETURN(const auto model, supervised::load_forecaster(checkpoint, device));
  ForecastState state = model->start(1);
  const at::Tensor bar = bars.inputs[0].view({1, 1, kFeatures});
  return replayed_us([&] { return model->advance(bar, state).status(); }, device, seconds);
}

// A model trains on a table of the size of ETTh1's training rows.
Result<ForecasterTimes> times_of(const Arguments& arguments, Device device) {
  const std::string& workload = arguments.workload;
  const double seconds = arguments.seconds;
  ML_ASSIGN_OR_RETURN(const Execution execution, execution_of(arguments));
  if (!workload.starts_with(kModelPrefix)) {
    if (arguments.settings.empty() && execution.path == Path::kAuto &&
        execution.precision == Precision::kAuto) {
      return time_kernel(workload == "delta-step", device, seconds);
    }
    return error(ErrorKind::kConfiguration, workload, " takes no --set, --path or --precision");
  }
  const std::vector<ModelEntry> entries = supervised::entries();
  const ModelEntry& entry =
      *std::ranges::find(entries, workload.substr(kModelPrefix.size()), &ModelEntry::name);
  const auto recipe = entry.make_recipe(Domain::kMarket);
  OptionSet keys;
  recipe->declare(keys);
  ML_RETURN_IF_ERROR(apply_all(arguments.settings, keys));
  const Series table{noise({8640, 7}, -2, 2, device)};
  ML_ASSIGN_OR_RETURN(const auto trainer,
                      recipe->make_trainer({.device = device, .series = table}, execution));

  ForecasterTimes times{.choice = trainer->execution()};
  const int updates = device.is_cuda() ? 20 : 2;
  const auto train = [&] { return trainer->train(updates).status(); };
  ML_ASSIGN_OR_RETURN(times.figures["iteration_us"],
                      median_us(train, updates, device, 0.8 * seconds));
  times.figures["peak_mib"] =
      std::round(static_cast<double>(memory_use(device).peak_bytes) / 0x1p20);
  ML_ASSIGN_OR_RETURN(times.figures["bar_us"], bar_us(entry, device, 0.2 * seconds));
  return times;
}

}  // namespace

std::vector<std::string> forecaster_workloads() {
  std::vector<std::string> names = {"delta-step", "mamba2-step"};
  std::ranges::transform(supervised::entries(), std::back_inserter(names),
                         [](const ModelEntry& entry) { return concat(kModelPrefix, entry.name); });
  return names;
}

Result<Json> time_forecaster(const Arguments& arguments, Device device) {
  ML_ASSIGN_OR_RETURN(const ForecasterTimes times, times_of(arguments, device));
  Json result = heading_of(arguments, device);
  result["path"] = name_of(times.choice.path);
  result["precision"] = name_of(times.choice.precision);
  result.update(Json(times.figures));
  return result;
}

}  // namespace ml::bench
