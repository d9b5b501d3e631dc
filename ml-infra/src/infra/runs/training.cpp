#include "infra/runs/training.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <ml/core/device/memory.hpp>

#include "infra/forecasts/table.hpp"

namespace ml {
namespace {

// A GPU takes hundreds of steps while a CPU core takes one decision of a validation.
int validation_lag(const RunOptions& options, const Training& training) {
  constexpr std::int64_t kStepsPerDecision = 1000;
  constexpr std::int64_t kMaxLag = 16;
  if (!training.device.is_cuda()) return 0;
  const std::int64_t busy =
      kStepsPerDecision * training.arena->validation_steps() * options.validation.count;
  return static_cast<int>(std::min(ceil_div(busy, training.sizing.steps), kMaxLag));
}

Result<std::unique_ptr<Trainable>> create_trainer(const RunConfig& config,
                                                  const Training& training) {
  const RunOptions& options = config.options;
  const Execution execution{options.seed, options.path, options.precision, training.sizing.steps};
  if (const ForecastRecipe* forecaster = as_forecaster(*config.recipe)) {
    return forecaster->create_on(training.series, training.device, execution);
  }
  ML_ASSIGN_OR_RETURN(auto env, with_curiosity(training.env, options.curiosity, options.seed));
  return config.recipe->create(std::move(env), execution);
}

std::unique_ptr<GuardedTrainer> under_guard(std::unique_ptr<Trainable> trainer) {
  if (auto* guarded = dynamic_cast<GuardedTrainer*>(trainer.get())) {
    return std::make_unique<GuardedTrainer>(std::move(*guarded));
  }
  return std::make_unique<GuardedTrainer>(std::move(trainer));
}

MemoryProfile profile_of(const Training& training) {
  const MemoryUse use = memory_use(training.device);
  MemoryProfile profile{.estimated_bytes = training.sizing.memory.peak(),
                        .peak_bytes = use.peak_bytes,
                        .peak_reserved_bytes = use.peak_reserved_bytes,
                        .peak_host_bytes = memory_use(c10::kCPU).peak_bytes};
  for (const MemoryEstimate::Part& part : training.sizing.memory.parts) {
    profile.estimated_parts[part.name] = part.bytes;
  }
  return profile;
}

}  // namespace

std::int64_t Training::planned_steps() const {
  return round_up(sizing.steps, trainer->steps_per_iteration());
}

Result<OpenArena> open_arena(RunConfig& config, Device device, BarSource& source) {
  RunOptions& options = config.options;
  if (options.env_kind != EnvKind::kMarket) return open_control(options, *config.recipe, device);
  ForecastRecipe* forecaster = as_forecaster(*config.recipe);
  const bool guesses = forecaster != nullptr && options.forecast.input == ForecastInput::kAuto;
  if (forecaster != nullptr && reads_table(options))
    return open_table(options, *forecaster, device, source);
  ML_ASSIGN_OR_RETURN(OpenArena open, open_market(options, *config.recipe, device, source));
  const Bars& bars = dynamic_cast<const TradingArena&>(*open.arena).market().bars();
  if (guesses && std::ranges::all_of(bars, [](const Bar& bar) { return bar.high == bar.low; })) {
    open.warnings.emplace_back(
        "one column was taken for a close, and is traded; to forecast the file's columns instead, "
        "set forecast.input=table");
  }
  return open;
}

Result<Training> start_training(RunConfig& config, OpenArena arena, Device device) {
  RunOptions& options = config.options;
  Training training{std::move(arena), device};
  ML_ASSIGN_OR_RETURN(auto trainer, create_trainer(config, training));
  training.trainer = under_guard(std::move(trainer));

  options.steps = training.sizing.steps;
  options.device = device.str();
  options.path = training.trainer->execution().path;
  options.precision = training.trainer->execution().precision;
  options.validation.lag = options.validation.lag.value_or(validation_lag(options, training));
  return training;
}

TrainingRecord record_of(const RunOptions& options, const Training& training,
                         const LoopState& finished) {
  std::vector<std::string> warnings = training.sizing.warnings;
  std::ranges::copy(training.trainer->diagnosis().warnings, std::back_inserter(warnings));
  return {.model = options.model,
          .device = options.device,
          .hardware = capabilities_of(training.device).name,
          .path = std::string(name_of(options.path)),
          .path_reason = training.trainer->execution().reason,
          .kernels = std::string(name_of(training.trainer->execution().kernels)),
          .precision = std::string(name_of(options.precision)),
          .seed = options.seed,
          .environments = training.sizing.environments,
          .planned_steps = finished.planned_steps,
          .steps = finished.steps,
          .seconds = finished.seconds,
          .best_steps = finished.best.steps,
          .best_validation = finished.best.validation.score,
          .last_weights_sha256 = weights_sha256(*finished.last.checkpoint),
          .warnings = std::move(warnings),
          .memory = profile_of(training)};
}

}  // namespace ml
