#include <ml/infra/training/train.hpp>

#include <optional>
#include <utility>

#include <ml/core/device/guarded.hpp>

#include "infra/config/keys.hpp"
#include "infra/monitoring/reporter.hpp"
#include "infra/storage/origin.hpp"
#include "infra/storage/run_folder.hpp"
#include "infra/training/run_writer.hpp"
#include "infra/training/training_loop.hpp"

namespace ml {
namespace {

using Use = RunFolder::Use;

class Run {
 public:
  Run(const Catalog& catalog, const Destination& destination, const RunObserver& observer,
      Reporter& reporter)
      : catalog_(catalog), destination_(destination), observer_(observer), reporter_(reporter) {}

  Result<RunSummary> run(RunConfig config) && {
    ML_ASSIGN_OR_RETURN(const Training training, set_up(std::move(config)));
    LoopState loop{.planned_steps = training.planned_steps()};
    ML_ASSIGN_OR_RETURN(const auto writer, open_folder(training, loop));
    const std::int64_t resumed_from_step = loop.steps;
    announce(training, loop);

    RunObserver relay = observer_;
    relay.on_warning = [this](const std::string& warning) { warn({warning}); };
    const LoopPlan plan{.catalog = catalog_, .writer = writer.get(), .reporter = &reporter_};
    ML_ASSIGN_OR_RETURN(loop, run_training_loop(training, std::move(loop), plan, relay));
    summary_.training = record_of(training, loop);
    warn(summary_.training.warnings);
    summary_.training.resumed_from_step = resumed_from_step;
    summary_.weights_sha256 = weights_sha256(*loop.best.checkpoint);

    ML_ASSIGN_OR_RETURN(const std::unique_ptr<Model> best, catalog_.load(*loop.best.checkpoint));
    ML_ASSIGN_OR_RETURN(const auto warnings, training.task->test(*best, *folder_, summary_));
    warn(warnings);
    ML_RETURN_IF_ERROR(writer->flush());
    ML_RETURN_IF_ERROR(folder_->commit(to_json(summary_)));
    return std::move(summary_);
  }

 private:
  Use use_if_new() const { return destination_.replace ? Use::kReplace : Use::kNew; }

  // Writes nothing.
  Result<Training> set_up(RunConfig config) {
    if (destination_.resume && holds_backtest(destination_.folder))
      return error(ErrorKind::kConfiguration, destination_.folder.string(),
                   ": this is a backtest of exposures, so there is no training to resume");
    if (destination_.resume && RunFolder::run_in(destination_.folder)) {
      ML_ASSIGN_OR_RETURN(folder_, RunFolder::claim(destination_.folder, Use::kResume, ""));
      ML_ASSIGN_OR_RETURN(origin_, Origin::read(folder_->file(run_files::kOrigin)));
      OptionSet asked = keys_of(config);
      ML_RETURN_IF_ERROR(origin_->settle(asked));
      lost_its_device_ = config.options.device == "auto";
    } else {
      ML_RETURN_IF_ERROR(RunFolder::check(destination_.folder, use_if_new()));
    }
    ML_ASSIGN_OR_RETURN(const Device device, select_device(config.options.device));
    DataCache cache;
    Result<OpenTask> open = open_task(std::move(config), catalog_, device, cache);
    if (origin_ && kind_of(open.status()) == ErrorKind::kMemory) {
      return error(ErrorKind::kMemory, message_of(open.status()), ". But a resumed run keeps its",
                   " sizes, so free some memory, raise memory.limit_mib, or use another device");
    }
    ML_RETURN_IF_ERROR(open.status());
    if (origin_) {
      ML_RETURN_IF_ERROR(
          origin_->check_same(Origin::of(open->task->identity(), open->config.keys())));
      // Reading takes twice the state's memory, so it comes before the trainer takes its own.
      ML_ASSIGN_OR_RETURN(found_, load_newest_state(folder_->file(run_files::kCheckpoints)));
      if (std::error_code absent;
          !found_ && std::filesystem::exists(folder_->file(run_files::kSummary), absent)) {
        return error(
            ErrorKind::kCheckpoint, folder_->path().string(), ": the run has finished, and",
            " has no state to go on from; score it with evaluate, or replace it with --force");
      }
    }
    return start_training(*std::move(open), device);
  }

  Result<std::unique_ptr<RunWriter>> open_folder(const Training& training, LoopState& loop) {
    const RunOptions& options = training.config.options();
    if (!folder_) {
      ML_ASSIGN_OR_RETURN(folder_,
                          RunFolder::claim(destination_.folder, use_if_new(), options.model));
    }
    summary_.folder = folder_->path();
    Origin now = Origin::of(training.task->identity(), training.config.keys());
    if (origin_ && found_) {
      const auto changes = origin_->warnings(now);
      warn(found_->warnings);
      warn(changes);
    }
    // The next start goes back to the run's own device, if that is here again.
    for (auto& [key, value] : now.settings) {
      if (origin_ && lost_its_device_ && is_execution_key(key)) value = origin_->settings[key];
    }
    ML_ASSIGN_OR_RETURN(auto writer, RunWriter::restore(*folder_, options, *training.trainer, loop,
                                                        std::move(found_)));
    ML_RETURN_IF_ERROR(now.write(folder_->file(run_files::kOrigin)));
    ML_RETURN_IF_ERROR(folder_->write_config(to_yaml(training.config.keys())));
    ML_RETURN_IF_ERROR(writer->start(loop, options.monitor.tensorboard));
    return writer;
  }

  void announce(const Training& training, const LoopState& loop) {
    const RunOptions& options = training.config.options();
    reporter_.set_run_info({"train", options.model, folder_->path(), options.device});
    warn(training.warnings);
    warn(training.sizing.warnings);
    if (const auto outlook = training.task->outlook(folder_->path())) observer_.on_note(*outlook);
    if (destination_.resume) {
      observer_.on_note(loop.steps > 0 ? concat("resuming at step ", loop.steps)
                                       : "there is no checkpoint yet, so the run starts at step 0");
    }
    observer_.on_note(concat("training ", options.model, " on ", training.task->description(), " (",
                             options.device, ", ", name_of(options.path), ", ",
                             name_of(options.precision), ") into ", folder_->path().string()));
  }

  void warn(const std::vector<std::string>& warnings) {
    add_warnings(summary_.warnings, warnings, observer_.on_warning);
  }

  const Catalog& catalog_;
  const Destination& destination_;
  const RunObserver& observer_;
  Reporter& reporter_;
  std::unique_ptr<RunFolder> folder_;
  std::optional<Origin> origin_;  // of the run that is resumed
  bool lost_its_device_ = false;
  std::optional<FoundState> found_;
  RunSummary summary_;
};

}  // namespace

Result<Settings> settings_to_resume(const std::filesystem::path& folder) {
  const std::optional<std::filesystem::path> run = RunFolder::run_in(folder);
  if (!run) return Settings();
  Result<Settings> settings = read_settings(*run / run_files::kConfig);
  if (!settings.ok()) return error(ErrorKind::kCheckpoint, message_of(settings.status()));
  std::erase_if(*settings, [](const Setting& setting) { return is_execution_key(setting.key); });
  return settings;
}

Result<RunSummary> train(RunConfig config, const Catalog& catalog, const Destination& destination,
                         const RunObserver& observer) {
  const RunOptions& options = config.options;
  ML_ASSIGN_OR_RETURN(
      const auto reporter,
      Reporter::start(options.monitor, {"train", options.model, destination.folder, options.device},
                      observer.on_warning));
  Result<RunSummary> summary = guarded([&]() -> Result<RunSummary> {
    ML_RETURN_IF_ERROR(check_destination(destination));
    ML_RETURN_IF_ERROR(check_data_is_kept(destination, options.data_file));
    ML_RETURN_IF_ERROR(keys_of(config).validate());
    return Run(catalog, destination, observer, *reporter).run(std::move(config));
  });
  reporter->finish(summary.status(), summary.ok() ? to_json(*summary) : "");
  return summary;
}

}  // namespace ml
