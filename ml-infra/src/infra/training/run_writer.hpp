#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <string_view>

#include <ml/core/tensor/state.hpp>
#include <ml/infra/config/run_config.hpp>

#include "infra/storage/run_folder.hpp"
#include "infra/storage/state_files.hpp"
#include "infra/training/loop_state.hpp"
#include "infra/training/metrics_log.hpp"

namespace ml {

// All that a training loop writes into its run's folder. Checkpoints are hashed and written on
// other threads, so the device only waits while its state is copied.
class RunWriter {
 public:
  // With `found`, it restores the trainer and `loop`, whose planned steps stay as they are. It
  // writes nothing, and refuses a run whose states the disk or the memory cannot hold.
  static Result<std::unique_ptr<RunWriter>> restore(const RunFolder& folder, const RunOptions& run,
                                                    Trainable& trainer, LoopState& loop,
                                                    std::optional<FoundState> found);

  // Takes the folder's files back to where `loop` stands.
  Status start(const LoopState& loop, bool tensorboard);

  Status log(std::string_view kind, std::int64_t steps, const Json& figures) {
    return metrics_.add(kind, steps, figures);
  }

  Status keep_best(std::shared_ptr<const Checkpoint> best);

  // The steps between two states, where they go by steps: a whole number of iterations.
  std::optional<std::int64_t> state_period() const { return period_; }
  Status save_state_if_due(const LoopState& loop);
  Status save_state(const LoopState& loop);

  // Writes the last model and the last state.
  Status finish(const LoopState& loop);

  // Waits until all is on the disk.
  Status flush();

  // The newest state on the disk, after flush().
  const std::optional<std::filesystem::path>& newest_state() const { return newest_; }

 private:
  using Clock = std::chrono::steady_clock;

  RunWriter(const RunFolder& folder, const CheckpointOptions& options, Trainable& trainer);
  Status take(FoundState& found, LoopState& loop);
  Status await_state();
  void schedule(Clock::duration stall);

  const RunFolder& folder_;
  CheckpointOptions options_;
  std::optional<std::int64_t> period_;
  State state_;
  MetricsLog metrics_;
  MetricsLog::Mark mark_;
  Checkpoint copy_;  // its memory is reused
  Clock::time_point due_;
  std::optional<std::filesystem::path> newest_;

  // Last, because their destructors wait for threads that use the members above.
  std::future<Status> saving_best_;
  std::future<Result<std::filesystem::path>> saving_state_;
};

}  // namespace ml
