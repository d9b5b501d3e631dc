#include "infra/training/run_writer.hpp"

#include <algorithm>
#include <utility>

#include <ml/base/host_device.hpp>
#include <ml/core/device/memory.hpp>

namespace ml {
namespace {

constexpr int kMinTrainingPerStall = 50;  // so that copying states takes under 2% of a run

}  // namespace

RunWriter::RunWriter(const RunFolder& folder, const CheckpointOptions& options, Trainable& trainer)
    : folder_(folder), options_(options) {
  trainer.declare(state_);
  state_.add("run/metrics_bytes", mark_.bytes);
  state_.add("run/first_open_step", mark_.first_open_step);
  if (options.every_steps && options.keep > 0) {
    period_ = round_up(*options.every_steps, trainer.steps_per_iteration());
  }
  schedule({});
}

Result<std::unique_ptr<RunWriter>> RunWriter::restore(const RunFolder& folder,
                                                      const RunOptions& run, Trainable& trainer,
                                                      LoopState& loop,
                                                      std::optional<FoundState> found) {
  const CheckpointOptions& options = run.checkpoint;
  std::unique_ptr<RunWriter> writer(new RunWriter(folder, options, trainer));
  ML_ASSIGN_OR_RETURN(const Checkpoint model, trainer.checkpoint());
  const int models = 2 + run.validation.lag.value_or(0);  // the best, the last, and those that wait
  std::int64_t bytes = writer->state_.bytes();
  for (const auto& [name, tensor] : model.tensors) bytes += models * std::ssize(tensor.bytes);
  ML_RETURN_IF_ERROR(
      check_room_for_states(folder.file(run_files::kCheckpoints), bytes, options.keep));
  if (found) {
    ML_RETURN_IF_ERROR(with_context(writer->take(*found, loop), found->file.string()));
  } else if (options.keep > 0) {
    // To resume takes twice a state. On a CPU the trainer's own memory is then still free.
    ML_RETURN_IF_ERROR(check_memory(c10::kCPU, run.device == "cpu" ? bytes : 2 * bytes,
                                    "a checkpoint", "the replay, or checkpoint.keep to 0"));
  }
  return writer;
}

Status RunWriter::start(const LoopState& loop, bool tensorboard) {
  if (newest_) ML_RETURN_IF_ERROR(mark_newer_states_damaged(*newest_));
  if (loop.best.checkpoint) ML_RETURN_IF_ERROR(keep_best(loop.best.checkpoint));
  return metrics_.open(folder_.file(run_files::kMetrics), mark_, tensorboard);
}

Status RunWriter::take(FoundState& found, LoopState& loop) {
  const std::int64_t planned_steps = loop.planned_steps;
  ML_ASSIGN_OR_RETURN(loop, LoopState::take_from(found.content));
  if (planned_steps < loop.steps) {
    return error(ErrorKind::kConfiguration, "the run has taken ", loop.steps,
                 " steps already, so it cannot end at ", planned_steps, "; raise --steps");
  }
  if (std::exchange(loop.planned_steps, planned_steps) != planned_steps) {
    loop.is_finished = false;
    loop.validations_since_best = 0;
  }
  ML_RETURN_IF_ERROR(state_.restore(found.content));
  copy_ = std::move(found.content);
  newest_ = found.file;
  return ok();
}

Status RunWriter::keep_best(std::shared_ptr<const Checkpoint> best) {
  if (saving_best_.valid()) ML_RETURN_IF_ERROR(saving_best_.get());
  saving_best_ = std::async(std::launch::async, [this, best = std::move(best)] {
    return save_checkpoint(*best, folder_.file(run_files::kBest));
  });
  return ok();
}

Status RunWriter::save_state_if_due(const LoopState& loop) {
  // A write that failed is reported now, and one that is slow puts the next one off.
  const bool is_writing =
      saving_state_.valid() &&
      saving_state_.wait_for(Clock::duration::zero()) != std::future_status::ready;
  if (!is_writing) ML_RETURN_IF_ERROR(await_state());
  const bool is_due = period_ ? loop.steps % *period_ == 0 : !is_writing && Clock::now() >= due_;
  return is_due ? save_state(loop) : ok();
}

Status RunWriter::save_state(const LoopState& loop) {
  if (options_.keep == 0) return ok();
  ML_RETURN_IF_ERROR(await_state());
  const Clock::time_point start = Clock::now();
  ML_RETURN_IF_ERROR(with_context(state_.check_finite(State::Role::kSaved),
                                  concat("training went wrong by step ", loop.steps)));
  mark_ = {metrics_.bytes(), loop.pending.empty() ? loop.steps + 1 : loop.pending.front().steps};
  state_.save(copy_);
  loop.put_into(copy_);
  schedule(Clock::now() - start);
  saving_state_ = std::async(std::launch::async, [this, steps = loop.steps] {
    // A state must not outlive, in a power cut, the metrics that it counts on.
    make_durable(folder_.file(run_files::kMetrics));
    return write_state(folder_.file(run_files::kCheckpoints), steps, copy_, options_.keep);
  });
  return ok();
}

Status RunWriter::finish(const LoopState& loop) {
  ML_RETURN_IF_ERROR(save_state(loop));
  return save_checkpoint(*loop.last.checkpoint, folder_.file(run_files::kLast));
}

Status RunWriter::flush() {
  Status best = saving_best_.valid() ? saving_best_.get() : ok();
  ML_RETURN_IF_ERROR(await_state());
  return best;
}

Status RunWriter::await_state() {
  if (saving_state_.valid()) {
    ML_ASSIGN_OR_RETURN(newest_, saving_state_.get());
  }
  return ok();
}

void RunWriter::schedule(Clock::duration stall) {
  const auto asked = std::chrono::duration<double>(options_.every_seconds);
  due_ = Clock::now() +
         std::max(std::chrono::duration_cast<Clock::duration>(asked), kMinTrainingPerStall * stall);
}

}  // namespace ml
