#include "infra/studies/workshop.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "infra/runs/training_loop.hpp"

namespace ml {
namespace {

// What the study's DSR and PBO need.
Status measure_returns(const TradingArena& arena, const Model& model, std::uint64_t seed,
                       Outcome& outcome) {
  const Span span = arena.spans().validation;
  ML_ASSIGN_OR_RETURN(const StrategyFactory make, arena.strategy(model, span));
  ML_ASSIGN_OR_RETURN(const Strategy strategy, make(arena.market()));
  ML_ASSIGN_OR_RETURN(const Backtest result, backtest(arena.market(), span, strategy, seed));
  const std::vector<double> returns = excess_returns_of(result.rows);
  outcome.trial.sharpe = result.performance.sharpe;
  outcome.sample = sharpe_sample(returns);
  outcome.blocks = block_sums(returns);
  return ok();
}

}  // namespace

void Workshop::start(Assignment assignment) {
  Piece& piece = pieces_.emplace_back();
  piece.assignment = std::move(assignment);
  piece.done = executor_.submit([this, &piece](Device device) { return train(piece, device); },
                                piece.assignment.bytes);
}

Result<std::optional<Outcome>> Workshop::take() {
  const auto ended = std::ranges::find_if(pieces_, [](const Piece& piece) {
    return piece.done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  if (ended == pieces_.end()) return std::nullopt;
  Status status = ended->done.get();
  Outcome outcome = std::move(ended->outcome);
  if (!status.ok()) {
    outcome = {.trial = ended->assignment.trial(), .failure_kind = kind_of(status)};
    outcome.trial.failure = message_of(status);
    outcome.trial.steps = ended->steps;
  }
  pieces_.erase(ended);
  if (outcome.failure_kind == ErrorKind::kDevice) return status;
  return outcome;
}

std::int64_t Workshop::steps() const {
  std::int64_t sum = 0;
  for (const Piece& piece : pieces_) sum += piece.steps;
  return sum;
}

Status Workshop::train(Piece& piece, Device device) const {
  ML_ASSIGN_OR_RETURN(Opened opened, ground_.open(piece.assignment.changes, device));
  const TradingArena* const trading = opened.trading();
  RunConfig config = std::move(opened.config);
  if (trading != nullptr && opened.sizing.lookahead_bars > config.options.split.gap) {
    return error(ErrorKind::kConfiguration, "its targets reach ", opened.sizing.lookahead_bars,
                 " bars ahead, past the gap that all trials have; raise split.gap");
  }
  ML_ASSIGN_OR_RETURN(const Training training, start_training(config, std::move(opened), device));

  Outcome& outcome = piece.outcome = {.trial = piece.assignment.trial()};
  outcome.trial.state = TrialState::kComplete;
  outcome.training.planned_steps = training.planned_steps();
  const auto goes_on = [&](const ScoredCheckpoint& scored) {
    if (std::isfinite(scored.validation.score)) {
      outcome.validations.push_back({scored.steps, scored.validation.score});
    }
    if (!piece.assignment.pruner.is_hopeless(outcome.milestones())) return true;
    outcome.trial.state = TrialState::kPruned;
    return false;
  };
  const LoopPlan plan{.validation = config.options.validation,
                      .catalog = ground_.catalog,
                      .reporter = reporter_,
                      .goes_on = goes_on};
  const RunObserver observer{
      .on_progress = [&](const Progress& progress) { piece.steps = progress.steps; },
      .stop = stop_.get_token()};
  ML_ASSIGN_OR_RETURN(
      const LoopState loop,
      run_training_loop(training, {.planned_steps = training.planned_steps()}, plan, observer));
  if (!std::isfinite(loop.best.validation.score)) {
    return error(ErrorKind::kNumerical, "its validation score is not finite");
  }

  outcome.model = loop.best.checkpoint;
  outcome.training = record_of(config.options, training, loop);
  outcome.trial.score = loop.best.validation.score;
  outcome.trial.steps = loop.steps;
  outcome.trial.weights_sha256 = weights_sha256(*outcome.model);
  if (trading == nullptr) return ok();
  ML_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, ground_.catalog.load(*outcome.model));
  return measure_returns(*trading, *model, config.options.seed, outcome);
}

}  // namespace ml
