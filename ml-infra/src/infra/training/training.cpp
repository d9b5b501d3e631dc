#include "infra/training/training.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <ml/core/device/memory.hpp>
#include <ml/core/training/ensemble.hpp>

#include "infra/tasks/flat_checkpoint.hpp"

namespace ml {
namespace {

// A GPU takes hundreds of steps while a CPU core takes one decision of a validation.
int validation_lag(const OpenTask& open, Device device) {
  const ValidationOptions& options = open.config.options().validation;
  if (options.lag) return *options.lag;
  constexpr std::int64_t kStepsPerDecision = 1000;
  constexpr std::int64_t kMaxLag = 16;
  if (!device.is_cuda()) return 0;
  if (open.sizing.validates_on_gpu) return kGpuValidationLag;
  const std::int64_t busy = kStepsPerDecision * open.task->validation_steps() * options.count;
  return static_cast<int>(std::min(ceil_div(busy, open.sizing.steps), kMaxLag));
}

std::unique_ptr<GuardedTrainer> with_watchdog(std::unique_ptr<Trainable> trainer) {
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

Result<Training> start_training(OpenTask open, Device device) {
  Execution execution = open.fitted_to.execution;
  execution.planned_steps = open.sizing.steps;
  const RunOptions& options = open.config.options();
  std::vector<std::unique_ptr<Trainable>> members;
  for (int member = 0; member < options.ensemble_size; ++member) {
    execution.seed = member_seed(options.seed, member);
    ML_ASSIGN_OR_RETURN(const TrainingData data,
                        open.task->training_data(open.sizing, device, execution.seed));
    ML_ASSIGN_OR_RETURN(members.emplace_back(), open.config.recipe().make_trainer(data, execution));
  }
  std::unique_ptr<Trainable> trainer = ensemble_trainer(std::move(members), device);
  open.config = open.config.as_run(device, trainer->execution(), validation_lag(open, device));
  return Training{std::move(open), device, with_watchdog(std::move(trainer))};
}

TrainingRecord record_of(const Training& training, const LoopState& finished) {
  const RunOptions& options = training.config.options();
  std::vector<std::string> warnings = training.sizing.warnings;
  std::ranges::copy(training.trainer->diagnosis().warnings, std::back_inserter(warnings));
  if (is_flattened(*finished.best.checkpoint)) {
    warnings.emplace_back(
        "on validation every checkpoint did worse than to hold nothing, so the model stays flat");
  }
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
