#include "infra/runs/training_loop.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <fstream>
#include <future>

#include <ml/base/host_device.hpp>

#include "infra/runs/json.hpp"

namespace ml {
namespace {

constexpr int kMetricsVersion = 1;
constexpr std::int64_t kLogsPerRun = 100;
constexpr std::int64_t kMostIterationsPerLog = 1000;

Status diverged(std::string_view what, std::int64_t steps) {
  return error(ErrorKind::kNumerical, "training diverged: ", what, " is not finite at step ", steps,
               "; try a lower learning rate, or precision=fp32");
}

// The last update of an interval can spoil the weights while every loss so far was finite.
Status check_finite(const Checkpoint& checkpoint, std::int64_t steps) {
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.dtype != DType::kF32) continue;
    for (std::size_t at = 0; at < tensor.bytes.size(); at += sizeof(float)) {
      float weight = 0;
      std::memcpy(&weight, &tensor.bytes[at], sizeof(float));
      if (!std::isfinite(weight)) return diverged(concat("a weight in '", name, "'"), steps);
    }
  }
  return ok();
}

// Scoring and saving run on other threads, so that the device does not wait for the host.
class TrainingLoop {
 public:
  TrainingLoop(Trainable& trainer, const LoopPlan& plan, const RunFolder& folder,
               const RunObserver& observer)
      : trainer_(trainer),
        plan_(plan),
        folder_(folder),
        observer_(observer),
        metrics_(folder.file(run_files::kMetrics)) {}

  Result<LoopOutcome> run() {
    const std::int64_t validations =
        std::min<std::int64_t>(plan_.validation.count, plan_.iterations);
    for (std::int64_t next = 1; next <= validations && !out_of_patience(); ++next) {
      ML_RETURN_IF_ERROR(train_until(plan_.iterations * next / validations));
      if (diverged_) break;
      if (!has_learned_ && next < validations) continue;  // random weights could win by luck
      ML_RETURN_IF_ERROR(start_validation());
      ML_RETURN_IF_ERROR(finish_validations(/*leave=*/plan_.validation.lag.value_or(0)));
    }
    ML_RETURN_IF_ERROR(finish_validations(/*leave=*/0));
    if (!outcome_.best.checkpoint) {
      return error(ErrorKind::kNumerical, "training diverged at step ", trainer_.steps(),
                   ", before any checkpoint was kept; try a lower learning rate");
    }
    outcome_.steps = trainer_.steps();
    ML_RETURN_IF_ERROR(finish_saving());
    ML_RETURN_IF_ERROR(save_checkpoint(*outcome_.last.checkpoint, folder_.file(run_files::kLast)));
    return outcome_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::int64_t planned_steps() const { return plan_.iterations * trainer_.steps_per_iteration(); }

  bool out_of_patience() const {
    const ValidationOptions& options = plan_.validation;
    return options.patience && validations_since_best_ >= *options.patience &&
           static_cast<double>(outcome_.last.steps) >=
               options.min_share * static_cast<double>(planned_steps());
  }

  Status train_until(std::int64_t iteration) {
    const std::int64_t interval =
        std::min(ceil_div(plan_.iterations, kLogsPerRun), kMostIterationsPerLog);
    while (iteration_ < iteration && !diverged_) {
      const std::int64_t count = std::min(interval, iteration - iteration_);
      ML_ASSIGN_OR_RETURN(const Metrics metrics, trainer_.train(count));
      iteration_ += count;
      outcome_.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
      ML_RETURN_IF_ERROR(report(metrics));
      has_learned_ = !metrics.contains("updates") || metrics.at("updates") > 0;
      heed(trainer_.diagnosis());
    }
    return ok();
  }

  void heed(Diagnosis diagnosis) {
    diverged_ = diagnosis.diverged;
    if (diverged_) {
      diagnosis.warnings.push_back(concat("training diverged, and was stopped at step ",
                                          trainer_.steps(),
                                          "; only checkpoints from before count"));
    }
    for (std::size_t next = outcome_.warnings.size(); next < diagnosis.warnings.size(); ++next) {
      observer_.on_warning(outcome_.warnings.emplace_back(diagnosis.warnings[next]));
    }
  }

  Status report(const Metrics& metrics) {
    Json figures = {{"seconds", outcome_.seconds}};
    figures.update(Json(metrics));
    ML_RETURN_IF_ERROR(log("train", trainer_.steps(), figures));
    const auto loss = metrics.find("loss");
    if (loss != metrics.end() && !std::isfinite(loss->second)) {
      return diverged("the loss", trainer_.steps());
    }
    Progress progress{
        .steps = trainer_.steps(), .planned_steps = planned_steps(), .seconds = outcome_.seconds};
    if (outcome_.best.checkpoint) progress.best_validation = outcome_.best.validation.score;
    observer_.on_progress(progress);
    return ok();
  }

  Status log(const char* kind, std::int64_t steps, const Json& figures) {
    Json line = {{"version", kMetricsVersion}, {"kind", kind}, {"steps", steps}};
    line.update(figures);
    if (metrics_ << dump(line) << '\n' << std::flush) return ok();
    return error(ErrorKind::kOther, folder_.file(run_files::kMetrics).string(),
                 ": cannot write it; check the disk's free space");
  }

  Status start_validation() {
    ML_ASSIGN_OR_RETURN(Checkpoint checkpoint, trainer_.checkpoint());
    plan_.arena.stamp(checkpoint);
    const auto score = [this](ScoredCheckpoint scored) -> Result<ScoredCheckpoint> {
      ML_RETURN_IF_ERROR(check_finite(*scored.checkpoint, scored.steps));
      ML_ASSIGN_OR_RETURN(const auto model, plan_.catalog.load(*scored.checkpoint));
      ML_ASSIGN_OR_RETURN(scored.validation, plan_.arena.validate(*model));
      return scored;
    };
    validations_.push_back(std::async(
        std::launch::async, score,
        ScoredCheckpoint{std::make_shared<Checkpoint>(std::move(checkpoint)), trainer_.steps()}));
    return ok();
  }

  // Takes results oldest first, and by count alone: one that happens to be ready early waits.
  Status finish_validations(int leave) {
    for (; std::ssize(validations_) > leave; validations_.pop_front()) {
      ML_ASSIGN_OR_RETURN(outcome_.last, validations_.front().get());
      const ScoredCheckpoint& last = outcome_.last;
      ML_RETURN_IF_ERROR(log("validation", last.steps, last.validation.figures));
      ++validations_since_best_;
      if (!outcome_.best.checkpoint || last.validation.score > outcome_.best.validation.score) {
        ML_RETURN_IF_ERROR(keep_as_best(last));
      }
    }
    return ok();
  }

  Status keep_as_best(const ScoredCheckpoint& scored) {
    outcome_.best = scored;
    validations_since_best_ = 0;
    ML_RETURN_IF_ERROR(finish_saving());
    saving_ = std::async(std::launch::async, [this, checkpoint = scored.checkpoint] {
      return save_checkpoint(*checkpoint, folder_.file(run_files::kBest));
    });
    return ok();
  }

  Status finish_saving() { return saving_.valid() ? saving_.get() : ok(); }

  Trainable& trainer_;
  const LoopPlan& plan_;
  const RunFolder& folder_;
  const RunObserver& observer_;
  std::ofstream metrics_;
  Clock::time_point start_ = Clock::now();
  std::int64_t iteration_ = 0;
  int validations_since_best_ = 0;
  bool has_learned_ = false;
  bool diverged_ = false;
  LoopOutcome outcome_;

  // Last, because their destructors wait for threads that use the members above.
  std::deque<std::future<Result<ScoredCheckpoint>>> validations_;
  std::future<Status> saving_;
};

}  // namespace

Result<LoopOutcome> run_training_loop(Trainable& trainer, const LoopPlan& plan,
                                      const RunFolder& folder, const RunObserver& observer) {
  return TrainingLoop(trainer, plan, folder, observer).run();
}

}  // namespace ml
