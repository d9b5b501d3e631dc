#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <ml/base/search/detail/dimensions.hpp>
#include <ml/base/search/space.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/infra/training/train.hpp>

#include "infra/config/resolved_config.hpp"
#include "infra/config/study_options.hpp"
#include "infra/studies/coordinator.hpp"
#include "infra/studies/study_folder.hpp"

namespace ml {

// What tune() and walk_forward() share. Within run(), call open(), pin_sizes(), begin(), and then
// train() as often as needed. Nothing is written before begin().
class Study {
 public:
  Study(std::string command, const Catalog& catalog, const Destination& destination,
        const RunObserver& observer, Cluster* cluster);

  // Calls Command(*this).run(), and reports its summary or its error. The settings of a study that
  // is resumed come between `defaults` and `given`.
  template <class Command, class Summary>
  Result<Summary> run(const Settings& defaults, const Settings& given) {
    Result<Summary> summary = guarded([&]() -> Result<Summary> {
      ML_RETURN_IF_ERROR(prepare(defaults, given));
      return Command(*this).run();
    });
    pool_.reset();
    if (reporter_) reporter_->finish(summary.status(), summary.ok() ? to_json(*summary) : "");
    return summary;
  }

  const StudySettings& settings() const { return settings_; }
  StudyContext& context() { return context_; }
  Result<OpenTask> open(const Settings& changes);

  // Gives every training what `fitted` chose for the options at auto, but for those in `space`. A
  // size that depended on the memory that is free just then would differ from worker to worker.
  Status pin_sizes(const OpenTask& fitted, const SearchSpace& space);
  void pin(std::string key, std::string value);

  // Claims the folder, and waits for the other ranks. `count` trainings are to be had in all.
  Status begin(const OpenTask& base, const SearchSpace& space, std::int64_t count);

  // Trains those assignments that the ledger lacks, and records each after `review` has seen it.
  Status train(std::vector<Assignment> assignments, const std::function<Status(Outcome&)>& review);

  // About what a training takes of its device. That of `base`, where the model cannot tell.
  std::int64_t bytes_for(const OpenTask& base, const Settings& changes) const;

  // Writes a run folder of this name, as train() would have for the outcome, and scores it.
  Result<RunSummary> publish(const Outcome& outcome, const OpenTask& opened, const char* name,
                             std::vector<std::string> warnings);

  StudyFolder& folder() { return *folder_; }
  Executor& executor() { return pool_->executor(); }
  std::int64_t planned_steps() const { return planned_steps_; }
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void note(const std::string& text) const { observer_.on_note(text); }
  void warn(const std::vector<std::string>& warnings);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  using Clock = std::chrono::steady_clock;

  Status prepare(const Settings& defaults, const Settings& given);
  Status claim_folder(const OpenTask& base, const SearchSpace& space);
  Status idle();
  void show_progress();

  std::string command_;
  const Destination& destination_;
  const RunObserver& observer_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_progress_;
  std::vector<std::string> warnings_;

  StudySettings settings_;
  StudyContext context_;
  ExecutorOptions machine_;
  std::int64_t count_ = 0;
  std::int64_t planned_steps_ = 0;
  std::int64_t ended_steps_ = 0;  // of the trainings that this process recorded

  // Each uses those before it.
  std::unique_ptr<Reporter> reporter_;
  std::unique_ptr<StudyFolder> folder_;
  Coordinator coordinator_;
  std::unique_ptr<WorkerPool> pool_;
};

// The model's own dimensions, less those whose key the settings hold, and then the user's. Each is
// checked against its option. `resolved` comes from the settings.
Result<SearchSpace> space_of(const StudySettings& settings, const ResolvedConfig& resolved,
                             const Catalog& catalog);

// The point nearest to the values of `config`. The middle, along a dimension that has none such.
SearchPoint nearest_position(const SearchSpace& space, const ResolvedConfig& config);

// What a trial at `position` changes.
Settings settings_at(const SearchSpace& space, const SearchPoint& position);

}  // namespace ml
