#include "infra/training/training_loop.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ml/base/host_device.hpp>
#include <ml/core/device/memory.hpp>

#include "infra/tasks/flat_checkpoint.hpp"
#include "infra/training/run_writer.hpp"

namespace ml {
namespace {

constexpr std::int64_t kLogsPerRun = 100;
constexpr std::int64_t kMaxIterationsPerLog = 1000;

// About a second's work, since a request to stop waits for the interval's end. A forecaster's
// step is a whole update.
std::int64_t max_steps_per_log(const Training& training) {
  if (training.is_supervised()) return training.device.is_cuda() ? 200 : 10;
  return training.device.is_cuda() ? 1 << 24 : 1 << 17;
}

// Validations run on other threads, so that the device does not wait for the host.
class TrainingLoop {
 public:
  TrainingLoop(const Training& training, LoopState state, const LoopPlan& plan,
               const RunObserver& observer)
      : training_(training),
        trainer_(*training.trainer),
        validation_(training.config.options().validation),
        plan_(plan),
        observer_(observer),
        state_(std::move(state)),
        iteration_steps_(trainer_.steps_per_iteration()),
        earlier_seconds_(state_.seconds) {
    if (plan.reporter != nullptr) worker_.emplace(*plan.reporter, state_.steps);
    for (const ScoredCheckpoint& pending : state_.pending) score(pending);
  }

  Result<LoopState> run() {
    add_warnings(warnings_, trainer_.diagnosis().warnings, observer_.on_warning);
    if (!state_.is_finished) {
      const Status status = train();
      if (!status.ok()) return with_resume_advice(status);
    }
    if (plan_.writer != nullptr) ML_RETURN_IF_ERROR(plan_.writer->finish(state_));
    return state_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Status train() {
    while (continues()) {
      if (observer_.stop.stop_requested()) return stop();
      const std::int64_t validation_at = next_validation();
      ML_RETURN_IF_ERROR(train_until(std::min(validation_at, next_log())));
      // Random weights could win by luck.
      if (state_.steps == validation_at && state_.has_learned) {
        ML_RETURN_IF_ERROR(start_validation());
        ML_RETURN_IF_ERROR(count_validations(/*leave=*/validation_.lag.value_or(0)));
      }
      if (plan_.writer != nullptr && continues()) {
        ML_RETURN_IF_ERROR(plan_.writer->save_state_if_due(state_));
      }
    }
    const ScoredCheckpoint& newest = state_.pending.empty() ? state_.last : state_.pending.back();
    if (newest.steps < state_.steps) ML_RETURN_IF_ERROR(start_validation());
    ML_RETURN_IF_ERROR(count_validations(/*leave=*/0));
    ML_RETURN_IF_ERROR(fall_back_to_flat());
    state_.is_finished = true;
    return ok();
  }

  Status fall_back_to_flat() {
    ScoredCheckpoint& best = state_.best;
    if (!holds_policy(*best.checkpoint) ||
        !training_.task->prefers_flat(state_.highest_score, state_.steps))
      return ok();
    ML_ASSIGN_OR_RETURN(Checkpoint flat, flattened(*best.checkpoint));
    ML_ASSIGN_OR_RETURN(const auto model, plan_.catalog.load(flat));
    ML_ASSIGN_OR_RETURN(best.validation, training_.task->validate(*model));
    best.checkpoint = std::make_shared<Checkpoint>(std::move(flat));
    return plan_.writer == nullptr ? ok() : plan_.writer->keep_best(best.checkpoint);
  }

  bool continues() const {
    const bool is_out_of_patience =
        validation_.patience && state_.validations_since_best >= *validation_.patience &&
        static_cast<double>(state_.last.steps) >=
            validation_.min_share * static_cast<double>(state_.planned_steps);
    return state_.steps < state_.planned_steps && !is_out_of_patience && !is_cut_short_;
  }

  // The steps of both follow from the steps so far, so a resumed run has those of an unbroken one.
  std::int64_t next_validation() const {
    const std::int64_t planned = state_.planned_steps / iteration_steps_;
    const std::int64_t count = std::min<std::int64_t>(validation_.count, planned);
    const std::int64_t number = ceil_div(((state_.steps / iteration_steps_) + 1) * count, planned);
    return planned * number / count * iteration_steps_;
  }

  std::int64_t next_log() const {
    const std::int64_t interval =
        std::min({ceil_div(state_.planned_steps, kLogsPerRun),
                  kMaxIterationsPerLog * iteration_steps_, max_steps_per_log(training_)});
    const std::int64_t next = state_.steps + round_up(interval, iteration_steps_);
    const auto period = plan_.writer != nullptr ? plan_.writer->state_period() : std::nullopt;
    return period ? std::min(next, round_up(state_.steps + 1, *period)) : next;
  }

  Status train_until(std::int64_t steps) {
    ML_ASSIGN_OR_RETURN(Metrics metrics, trainer_.train((steps - state_.steps) / iteration_steps_));
    state_.steps = steps;
    state_.seconds =
        earlier_seconds_ + std::chrono::duration<double>(Clock::now() - start_).count();
    state_.has_learned = !metrics.contains("updates") || metrics.at("updates") > 0;
    metrics["memory_bytes"] = static_cast<double>(memory_use(training_.device).bytes);
    const Diagnosis diagnosis = trainer_.diagnosis();
    add_warnings(warnings_, diagnosis.warnings, observer_.on_warning);
    ML_RETURN_IF_ERROR(report(metrics));
    if (!diagnosis.diverged) return ok();
    return error(ErrorKind::kNumerical, "training diverged by step ", steps,
                 diagnosis.warnings.empty() ? "" : ": " + diagnosis.warnings.back());
  }

  Status report(const Metrics& metrics) {
    Progress progress{
        .steps = state_.steps, .planned_steps = state_.planned_steps, .seconds = state_.seconds};
    if (state_.best.checkpoint) progress.best_validation = state_.best.validation.score;
    if (worker_) worker_->report(progress, metrics, /*healthy=*/warnings_.empty());
    observer_.on_progress(progress);
    if (plan_.writer == nullptr) return ok();
    Json figures = {{"seconds", state_.seconds}};
    figures.update(Json(metrics));
    return plan_.writer->log("train", state_.steps, figures);
  }

  Status start_validation() {
    ML_ASSIGN_OR_RETURN(Checkpoint checkpoint, trainer_.checkpoint());
    if (checkpoint.tensors.empty()) {
      return error(ErrorKind::kCheckpoint,
                   "the model's checkpoint has no tensor; keep its parameters",
                   " in tensors, since the count of looks tells models apart by them");
    }
    training_.task->add_provenance(checkpoint);
    state_.pending.push_back({std::make_shared<Checkpoint>(std::move(checkpoint)), state_.steps});
    score(state_.pending.back());
    return ok();
  }

  void score(const ScoredCheckpoint& pending) {
    // Without a lag this thread would only wait, and a worker of a study must start no others.
    const bool is_late = validation_.lag.value_or(0) > 0;
    scores_.push_back(std::async(is_late ? std::launch::async : std::launch::deferred,
                                 [this, checkpoint = pending.checkpoint]() -> Result<Validation> {
                                   ML_ASSIGN_OR_RETURN(const auto model,
                                                       plan_.catalog.load(*checkpoint));
                                   return training_.task->validate(*model);
                                 }));
  }

  // Takes results oldest first, and by count alone: one that happens to be ready early waits.
  Status count_validations(int leave) {
    for (; std::ssize(scores_) > leave; scores_.pop_front(), state_.pending.pop_front()) {
      ScoredCheckpoint& last = state_.last = state_.pending.front();
      ML_ASSIGN_OR_RETURN(last.validation, scores_.front().get());
      const double score = last.validation.score;
      const bool is_best = !state_.best.checkpoint ||
                           score > state_.highest_score - training_.task->validation_tolerance();
      state_.highest_score = state_.best.checkpoint ? std::max(state_.highest_score, score) : score;
      if (is_best) state_.best = last;
      state_.validations_since_best = is_best ? 0 : state_.validations_since_best + 1;
      is_cut_short_ = !plan_.continues(last) || is_cut_short_;
      if (plan_.writer == nullptr) continue;
      ML_RETURN_IF_ERROR(plan_.writer->log("validation", last.steps, last.validation.figures));
      if (is_best) ML_RETURN_IF_ERROR(plan_.writer->keep_best(last.checkpoint));
    }
    return ok();
  }

  Status stop() {
    if (plan_.writer != nullptr && state_.steps > 0) {
      ML_RETURN_IF_ERROR(plan_.writer->save_state(state_));
      ML_RETURN_IF_ERROR(plan_.writer->flush());
    }
    return error(ErrorKind::kStopped, "stopped at step ", state_.steps, " of ",
                 state_.planned_steps);
  }

  // Names the checkpoint from which the run can be resumed.
  Status with_resume_advice(const Status& failure) const {
    if (plan_.writer == nullptr) return failure;
    plan_.writer->flush().IgnoreError();  // the first failure is the one to report
    const auto& newest = plan_.writer->newest_state();
    if (!newest) return failure;
    const ErrorKind kind = kind_of(failure);
    return error(kind, message_of(failure), ". The last good checkpoint is ", newest->string(),
                 kind == ErrorKind::kNumerical
                     ? "; --resume with its --steps scores the best model up to there"
                     : "; go on with --resume");
  }

  const Training& training_;
  Trainable& trainer_;
  const ValidationOptions& validation_;
  const LoopPlan& plan_;
  const RunObserver& observer_;
  LoopState state_;
  std::int64_t iteration_steps_;
  double earlier_seconds_;
  Clock::time_point start_ = Clock::now();
  bool is_cut_short_ = false;
  std::vector<std::string> warnings_;  // the trainer's
  std::optional<Reporter::Worker> worker_;

  // Of state_.pending. Last, because their destructors wait for threads that use the members above.
  std::deque<std::future<Result<Validation>>> scores_;
};

}  // namespace

Result<LoopState> run_training_loop(const Training& training, LoopState state, const LoopPlan& plan,
                                    const RunObserver& observer) {
  return TrainingLoop(training, std::move(state), plan, observer).run();
}

}  // namespace ml
