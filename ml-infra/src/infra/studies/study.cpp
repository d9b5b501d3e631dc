#include "infra/studies/study.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <ml/base/search/detail/dimensions.hpp>

#include "infra/config/keys.hpp"
#include "infra/storage/run_folder.hpp"

namespace ml {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(200);

// They add trainings or say how these are run, and change none that has ended.
constexpr std::array kChangeableOnResume = {"tune.trials", "walkforward.final", "study.workers"};

}  // namespace

Study::Study(std::string command, const Catalog& catalog, const Destination& destination,
             const RunObserver& observer, Cluster* cluster)
    : command_(std::move(command)),
      destination_(destination),
      observer_(observer),
      context_{catalog},
      machine_{.processes = cluster != nullptr ? cluster->local_size() : 1},
      coordinator_(cluster) {}

Status Study::prepare(const Settings& defaults, const Settings& given) {
  ML_RETURN_IF_ERROR(coordinator_.check_leads());
  ML_ASSIGN_OR_RETURN(Settings all, StudyFolder::settings_to_resume(destination_, command_));
  all.insert(all.begin(), defaults.begin(), defaults.end());
  all.insert(all.end(), given.begin(), given.end());
  ML_ASSIGN_OR_RETURN(settings_, StudySettings::from(all));
  context_.settings = settings_.run;
  ML_ASSIGN_OR_RETURN(const RunConfig config, context_.configured({}));
  const RunOptions& options = config.options;
  ML_ASSIGN_OR_RETURN(
      reporter_, Reporter::start(options.monitor,
                                 {command_, options.model, destination_.folder, options.device},
                                 observer_.on_warning));
  ML_ASSIGN_OR_RETURN(machine_.devices, select_devices(options.device));
  machine_.workers = settings_.options.workers;
  if (options.device == "auto") pin("device", machine_.devices.front().is_cuda() ? "cuda" : "cpu");
  return ok();
}

Result<OpenTask> Study::open(const Settings& changes) {
  const Device device = machine_.devices.front();
  ML_ASSIGN_OR_RETURN(OpenTask opened, context_.open(changes, device));
  // An environment that cannot be made is one error now, and not a failure of every trial.
  ML_RETURN_IF_ERROR(opened.task->training_data(opened.sizing, device, /*seed=*/0).status());
  return opened;
}

void Study::pin(std::string key, std::string value) {
  context_.settings.push_back({std::move(key), std::move(value), "the study"});
}

Status Study::pin_sizes(const OpenTask& fitted, const SearchSpace& space) {
  ML_ASSIGN_OR_RETURN(RunConfig asked, context_.configured({}));
  const OptionSet before = keys_of(asked);
  planned_steps_ = fitted.sizing.steps;
  auto original = before.begin();
  for (const Option& option : fitted.config.keys()) {
    const bool was_settled = (original++)->is_empty() && !option.is_empty();
    const std::string& key = option.key();
    const auto searches = [&](std::string_view own) {
      return std::ranges::count(space, own, &Dimension::key) > 0;
    };
    // On a GPU the steps were fitted together with the batch.
    const bool is_searched =
        searches(key == "forecast.burn_in" ? "forecast.lookback" : key) ||
        (key == "steps" && fitted.sizing.validates_on_gpu && searches("forecast.batch"));
    if ((was_settled && !is_searched) ||
        starts_with_any(key, {"data.file", "instruments.file", "forecast.input"})) {
      pin(option.key(), option.text());
    }
  }
  return ok();
}

Status Study::claim_folder(const OpenTask& base, const SearchSpace& space) {
  ML_ASSIGN_OR_RETURN(RunConfig config, context_.configured({}));
  ML_RETURN_IF_ERROR(check_data_is_kept(destination_, config.options.data_file));
  StudyOptions options = settings_.options;
  options.workers.reset();
  options.tune.default_space = space.empty();  // it is written out
  OptionSet declared = keys_of(config, options);
  std::deque<std::string> texts;
  std::string keys;
  for (const Dimension& dimension : space) {
    declared.add(concat(kSpaceSection, dimension.key), texts.emplace_back(to_text(dimension)), "");
    keys += concat(keys.empty() ? "" : " ", dimension.key);
  }

  Origin origin = Origin::of(base.task->identity(), declared);
  for (const char* key : kChangeableOnResume) origin.settings.erase(key);
  origin.settings["the steps of a training"] = origin.settings["steps"];
  origin.settings["the search"] = keys;
  ML_ASSIGN_OR_RETURN(
      folder_, StudyFolder::claim(destination_, command_, origin, to_yaml(declared), count_));
  reporter_->set_run_info({command_, config.options.model, folder_->path(), config.options.device});
  return ok();
}

Status Study::begin(const OpenTask& base, const SearchSpace& space, std::int64_t count) {
  count_ = count;
  ML_RETURN_IF_ERROR(claim_folder(base, space));
  warn(base.warnings);
  warn(base.sizing.warnings);
  warn(folder_->warnings());

  pool_ = std::make_unique<WorkerPool>(context_, machine_, reporter_.get());
  ML_RETURN_IF_ERROR(
      coordinator_.send_setup(*pool_, context_.settings, base.task->identity(), machine_.workers));
  while (!coordinator_.is_ready()) {
    ML_RETURN_IF_ERROR(coordinator_.take().status());
    ML_RETURN_IF_ERROR(idle());
  }
  if (!folder_->outcomes().empty()) {
    note(concat("resuming after ", folder_->outcomes().size(), " trainings"));
  }
  note(concat(count, " trainings of ", base.config.options().model, " for ", planned_steps_,
              " steps on ", base.task->description(), ", up to ", coordinator_.workers(),
              " at once (", machine_.devices.front().is_cuda() ? "cuda" : "cpu", "), into ",
              folder_->path().string()));
  return ok();
}

Status Study::train(std::vector<Assignment> assignments,
                    const std::function<Status(Outcome&)>& review) {
  std::deque<Assignment> waiting;
  for (Assignment& assignment : assignments) {
    const auto known = folder_->outcomes().find(assignment.number);
    if (known == folder_->outcomes().end()) {
      waiting.push_back(std::move(assignment));
    } else if (known->second.trial.values != assignment.trial().values) {
      return error(ErrorKind::kCheckpoint, (folder_->writing_to() / study_files::kLedger).string(),
                   ": number ", assignment.number, " has other values than this study gives it; ",
                   "restore the file, or start anew with --force");
    }
  }
  for (std::size_t left = waiting.size(); left > 0;) {
    ML_ASSIGN_OR_RETURN(std::optional<Outcome> outcome, coordinator_.take());
    if (outcome) {
      ML_RETURN_IF_ERROR(review(*outcome));
      ended_steps_ += outcome->trial.steps;
      ML_RETURN_IF_ERROR(folder_->record(*std::move(outcome)));
      --left;
    } else {
      ML_RETURN_IF_ERROR(coordinator_.dispatch(waiting));
      ML_RETURN_IF_ERROR(idle());
      show_progress();
    }
  }
  return ok();
}

Status Study::idle() {
  pause_briefly();
  if (!observer_.stop.stop_requested()) return ok();
  return error(ErrorKind::kStopped, "stopped after ", folder_->outcomes().size(), " of ", count_,
               " trainings; go on with --resume --out ", folder_->path().string());
}

void Study::show_progress() {
  if (Clock::now() < next_progress_) return;
  next_progress_ = Clock::now() + kProgressInterval;
  const std::int64_t left = count_ - std::ssize(folder_->outcomes());
  Progress progress{.steps = ended_steps_ + pool_->steps(),
                    .planned_steps = ended_steps_ + (left * planned_steps_),
                    .seconds = seconds()};
  progress.planned_steps = std::max(progress.planned_steps, progress.steps + 1);
  for (const auto& [number, outcome] : folder_->outcomes()) {
    progress.best_validation = std::max(progress.best_validation, outcome.trial.score);
  }
  if (progress.steps > 0) observer_.on_progress(progress);
}

std::int64_t Study::bytes_for(const OpenTask& base, const Settings& changes) const {
  const Result<RunConfig> config = context_.configured(changes);
  Task task = base.fitted_to;
  if (config.ok()) task.steps = config->options.steps;
  const Result<Sizing> sizing = config.ok() ? config->recipe->fit(task) : base.sizing;
  return task.memory.need_of((sizing.ok() ? *sizing : base.sizing).memory);
}

Result<RunSummary> Study::publish(const Outcome& outcome, const OpenTask& opened, const char* name,
                                  std::vector<std::string> warnings) {
  ML_ASSIGN_OR_RETURN(const Checkpoint checkpoint, model_of(folder_->writing_to(), outcome.trial));
  ML_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, context_.catalog.load(checkpoint));
  ML_ASSIGN_OR_RETURN(const auto run,
                      RunFolder::claim(folder_->writing_to() / name, RunFolder::Use::kReplace, ""));
  ML_RETURN_IF_ERROR(run->write_config(to_yaml(opened.config.keys())));
  ML_RETURN_IF_ERROR(save_checkpoint(checkpoint, run->file(run_files::kBest)));

  std::ranges::copy(outcome.training.warnings, std::back_inserter(warnings));
  RunSummary summary{.folder = folder_->path() / name,
                     .training = outcome.training,
                     .weights_sha256 = outcome.trial.weights_sha256,
                     .warnings = std::move(warnings)};
  ML_ASSIGN_OR_RETURN(const auto found, opened.task->test(*model, *run, summary));
  std::ranges::copy(found, std::back_inserter(summary.warnings));
  ML_RETURN_IF_ERROR(run->commit(to_json(summary)));
  return summary;
}

void Study::warn(const std::vector<std::string>& warnings) {
  add_warnings(warnings_, warnings, observer_.on_warning);
}

}  // namespace ml
