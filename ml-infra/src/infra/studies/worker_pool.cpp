#include "infra/studies/worker_pool.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "infra/training/training_loop.hpp"

namespace ml {

Result<RunConfig> StudyContext::configured(const Settings& changes) const {
  Settings all = settings;
  all.insert(all.end(), changes.begin(), changes.end());
  return configure(all, catalog);
}

Result<OpenTask> StudyContext::open(const Settings& changes, Device device) {
  ML_ASSIGN_OR_RETURN(RunConfig config, configured(changes));
  return open_task(std::move(config), catalog, device, cache);
}

void WorkerPool::start(Assignment assignment) {
  Job& job = jobs_.emplace_back();
  job.assignment = std::move(assignment);
  job.done = executor_.submit([this, &job](Device device) { return train(job, device); },
                              job.assignment.bytes);
}

Result<std::optional<Outcome>> WorkerPool::take() {
  const auto ended = std::ranges::find_if(jobs_, [](const Job& job) {
    return job.done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  if (ended == jobs_.end()) return std::nullopt;
  Status status = ended->done.get();
  Outcome outcome = std::move(ended->outcome);
  if (!status.ok()) {
    outcome = {.trial = ended->assignment.trial(), .failure_kind = kind_of(status)};
    outcome.trial.failure = message_of(status);
    outcome.trial.steps = ended->steps;
  }
  jobs_.erase(ended);
  if (outcome.failure_kind == ErrorKind::kDevice) return status;
  return outcome;
}

std::int64_t WorkerPool::steps() const {
  std::int64_t sum = 0;
  for (const Job& job : jobs_) sum += job.steps;
  return sum;
}

Status WorkerPool::train(Job& job, Device device) const {
  ML_ASSIGN_OR_RETURN(OpenTask opened, context_.open(job.assignment.changes, device));
  if (opened.bars && opened.sizing.lookahead_bars > opened.config.options().split.gap) {
    return error(ErrorKind::kConfiguration, "its targets reach ", opened.sizing.lookahead_bars,
                 " bars ahead, past the gap that all trials have; raise split.gap");
  }
  ML_ASSIGN_OR_RETURN(const Training training, start_training(std::move(opened), device));

  Outcome& outcome = job.outcome = {.trial = job.assignment.trial()};
  outcome.trial.state = TrialState::kComplete;
  outcome.training.planned_steps = training.planned_steps();
  const auto continues = [&](const ScoredCheckpoint& scored) {
    if (std::isfinite(scored.validation.score)) {
      outcome.validations.push_back({scored.steps, scored.validation.score});
    }
    if (!job.assignment.pruner.is_hopeless(outcome.milestones())) return true;
    outcome.trial.state = TrialState::kPruned;
    return false;
  };
  const LoopPlan plan{.catalog = context_.catalog, .reporter = reporter_, .continues = continues};
  const RunObserver observer{
      .on_progress = [&](const Progress& progress) { job.steps = progress.steps; },
      .stop = stop_.get_token()};
  ML_ASSIGN_OR_RETURN(
      const LoopState loop,
      run_training_loop(training, {.planned_steps = training.planned_steps()}, plan, observer));
  const Validation& best = loop.best.validation;
  if (!std::isfinite(best.score)) {
    return error(ErrorKind::kNumerical, "its validation score is not finite");
  }

  outcome.model = loop.best.checkpoint;
  outcome.training = record_of(training, loop);
  outcome.trial.score = best.score;
  outcome.trial.sharpe = best.sharpe;
  outcome.trial.steps = loop.steps;
  outcome.trial.weights_sha256 = weights_sha256(*outcome.model);
  if (!best.excess_returns.empty()) {
    outcome.sample = sharpe_sample(best.excess_returns);
    outcome.blocks = block_sums(best.excess_returns);
  }
  return ok();
}

}  // namespace ml
