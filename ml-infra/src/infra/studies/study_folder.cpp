#include "infra/studies/study_folder.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include <ml/base/storage/detail/file.hpp>

#include "infra/text/csv.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;
constexpr int kLedgerVersion = 1;
constexpr std::size_t kMaxLedgerBytes = std::size_t{4} << 30U;
constexpr std::string_view kTitle = "# The resolved configuration of mltrade ";

fs::path model_file(const fs::path& folder, std::int64_t number) {
  return folder / study_files::kModels / concat(number, ".safetensors");
}

Result<std::string> ledger_text(const fs::path& folder) {
  if (std::error_code absent; !fs::exists(folder / study_files::kLedger, absent)) return "";
  return read_file(folder / study_files::kLedger, kMaxLedgerBytes, ErrorKind::kCheckpoint);
}

// Empty, or left by a process that was killed before it had written its configuration.
bool holds_no_study(const fs::path& folder) {
  std::error_code absent;
  return std::ranges::all_of(
      fs::directory_iterator(folder, absent), [&](const fs::directory_entry& entry) {
        const fs::path name = entry.path().filename();
        return is_scratch(name) ||
               (name == study_files::kModels && fs::is_empty(entry.path(), absent)) ||
               (name == study_files::kOrigin && Origin::read(entry.path()).ok());
      });
}

// An unfinished replacement comes first. Empty where none is to be resumed.
fs::path study_to_resume(const Destination& destination) {
  for (const fs::path& folder : {staging_folder(destination.folder), destination.folder}) {
    if (destination.resume && !command_in(folder).empty()) return folder;
  }
  return {};
}

// By the weights, since the folder may hold anything else too, such as a registry.
bool has_model_of(const fs::path& folder, const Trial& trial) {
  std::error_code absent;
  return fs::is_regular_file(model_file(folder, trial.number), absent) &&
         model_of(folder, trial).ok();
}

Status check(const Destination& destination, std::string_view command) {
  const fs::path& folder = destination.folder;
  const auto refuse = [&](const auto&... why) {
    return error(ErrorKind::kConfiguration, folder.string(), ": ", why...);
  };
  ML_RETURN_IF_ERROR(check_destination(destination));
  std::error_code absent;
  if (!fs::exists(folder, absent)) return ok();
  if (!fs::is_directory(folder, absent)) return refuse("this is a file; --out takes a folder");
  ML_RETURN_IF_ERROR(recover_folder(folder, run_files::kSummary));
  const fs::path resumed = study_to_resume(destination);
  const std::string found = command_in(resumed.empty() ? folder : resumed);
  if (found.empty()) {
    if (holds_no_study(folder)) return ok();
    return refuse("this folder is not empty and holds no study; choose a new or empty one");
  }
  if (destination.replace || (destination.resume && found == command)) return ok();
  return refuse("a study already exists here; go on with mltrade ", found,
                " --resume, replace it with --force, or choose another --out");
}

std::string number_cell(const std::optional<double>& number) { return number ? dump(*number) : ""; }

}  // namespace

std::string command_in(const fs::path& folder) {
  std::string title;
  std::getline(std::ifstream(folder / study_files::kConfig), title);
  std::error_code absent;
  const bool is_study =
      title.starts_with(kTitle) && fs::is_directory(folder / study_files::kModels, absent);
  return is_study ? title.substr(kTitle.size()) : "";
}

Result<Settings> StudyFolder::settings_to_resume(const Destination& destination,
                                                 std::string_view command) {
  ML_RETURN_IF_ERROR(check(destination, command));
  const fs::path study = study_to_resume(destination);
  if (study.empty()) return Settings();
  Result<Settings> settings = read_settings(study / study_files::kConfig);
  if (!settings.ok()) return error(ErrorKind::kCheckpoint, message_of(settings.status()));
  return settings;
}

Result<std::unique_ptr<StudyFolder>> StudyFolder::claim(const Destination& destination,
                                                        std::string_view command,
                                                        const Origin& origin, std::string_view yaml,
                                                        std::int64_t count) {
  ML_ASSIGN_OR_RETURN(const fs::path path, make_destination(destination.folder, command));
  std::unique_ptr<StudyFolder> folder(new StudyFolder(path));
  ML_RETURN_IF_ERROR(folder->lock_.status());
  ML_RETURN_IF_ERROR(finish_staged(path, run_files::kSummary));
  ML_RETURN_IF_ERROR(check(destination, command));

  if (const fs::path study = study_to_resume(destination); !study.empty()) {
    folder->writing_to_ = study;
    ML_ASSIGN_OR_RETURN(const Origin before, Origin::read(study / study_files::kOrigin));
    ML_RETURN_IF_ERROR(before.check_same(origin));
    folder->warnings_ = before.warnings(origin);
    ML_RETURN_IF_ERROR(folder->read_ledger());
    if (folder->outcomes_.lower_bound(count) != folder->outcomes_.end()) {
      return error(ErrorKind::kConfiguration, "the study has reached training ",
                   folder->outcomes_.rbegin()->first + 1, " already, so it cannot end after ",
                   count, command == "tune" ? "; raise --trials" : "; keep --final");
    }
  } else {
    ML_RETURN_IF_ERROR(remove_path(staging_folder(path)));
    if (!command_in(path).empty()) folder->writing_to_ = staging_folder(path);
  }
  const fs::path& to = folder->writing_to_;
  ML_RETURN_IF_ERROR(make_folder(to / study_files::kModels));
  ML_RETURN_IF_ERROR(origin.write(to / study_files::kOrigin));
  ML_RETURN_IF_ERROR(
      write_file_atomically(to / study_files::kConfig, concat(kTitle, command, "\n", yaml)));
  return folder;
}

// The looks that were spent stay, and so do the user's own files.
Status StudyFolder::commit(std::string_view summary) const {
  ML_RETURN_IF_ERROR(write_file_atomically(writing_to_ / run_files::kSummary, summary));
  if (writing_to_ == path_) return ok();
  std::vector<fs::path> old = {study_files::kTable, study_files::kBestConfig,
                               run_files::kReport,  run_files::kEquity,
                               run_files::kOrders,  run_files::kPositions};
  for (const char* run : {study_files::kBestRun, study_files::kFinalRun}) {
    for (const fs::path& name : files_of_run(path_ / run)) old.push_back(run / name);
  }
  for (const auto& [number, outcome] : read_outcomes(path_).value_or(Outcomes())) {
    if (has_model_of(path_, outcome.trial)) old.push_back(model_file("", number));
  }
  return commit_staged(path_, old, run_files::kSummary);
}

Result<Outcomes> read_outcomes(const fs::path& folder) {
  const fs::path file = folder / study_files::kLedger;
  ML_ASSIGN_OR_RETURN(const std::string text, ledger_text(folder));
  Outcomes outcomes;
  std::size_t begin = 0;
  for (int line = 1; text.find('\n', begin) != std::string::npos; ++line) {
    const std::size_t end = text.find('\n', begin);
    try {
      const Result<Json> json =
          parse_stored(text.substr(begin, end - begin), kLedgerVersion, "ledgers");
      if (!json.ok()) return with_context(json.status(), concat(file.string(), ":", line));
      outcomes[json->at("number").get<std::int64_t>()] = outcome_from(*json);
    } catch (const Json::exception& failure) {
      return error(ErrorKind::kCheckpoint, file.string(), ":", line, ": the line is damaged (",
                   failure.what(), "); delete it, and its trial is run again");
    }
    begin = end + 1;
  }
  return outcomes;
}

Status StudyFolder::read_ledger() {
  ML_ASSIGN_OR_RETURN(outcomes_, read_outcomes(writing_to_));
  ML_ASSIGN_OR_RETURN(const std::string text, ledger_text(writing_to_));
  if (text.empty() || text.ends_with('\n')) return ok();
  return write_file_atomically(writing_to_ / study_files::kLedger,
                               text.substr(0, text.rfind('\n') + 1));
}

Status StudyFolder::record(Outcome outcome) {
  const std::int64_t number = outcome.trial.number;
  ML_RETURN_IF_ERROR(
      remove_path(writing_to_ / run_files::kSummary));  // the study has not ended after all
  if (const auto model = std::exchange(outcome.model, nullptr)) {
    ML_RETURN_IF_ERROR(save_checkpoint(*model, model_file(writing_to_, number)));
  }
  Json line = {{"version", kLedgerVersion}};
  line.update(json_of(outcome));
  const fs::path file = writing_to_ / study_files::kLedger;
  if (!(std::ofstream(file, std::ios::app) << dump(line) + '\n' << std::flush)) {
    return error(ErrorKind::kOther, file.string(), ": cannot write it; check the disk's free ",
                 "space, and go on with --resume");
  }
  make_durable(file);
  if (outcomes_.empty()) make_durable(writing_to_);
  outcomes_[number] = std::move(outcome);
  return ok();
}

Result<Checkpoint> model_of(const fs::path& folder, const Trial& trial) {
  const fs::path file = model_file(folder, trial.number);
  Result<Checkpoint> model = load_checkpoint(file);
  if (model.ok() && weights_sha256(*model) == trial.weights_sha256) return model;
  return error(ErrorKind::kCheckpoint,
               model.ok() ? file.string() + ": it has other weights" : message_of(model.status()),
               "; delete the line of number ", trial.number, " from ", study_files::kLedger,
               ", and --resume trains it again");
}

Status StudyFolder::drop_models(std::int64_t spared) const {
  for (const auto& [number, outcome] : outcomes_) {
    if (number == spared || !has_model_of(writing_to_, outcome.trial)) continue;
    ML_RETURN_IF_ERROR(remove_path(model_file(writing_to_, number)));
  }
  return ok();
}

Status StudyFolder::write_table(const std::vector<std::string>& keys) const {
  std::string table = "number,state,score,sharpe,steps,seconds";
  for (const std::string& key : keys) table += "," + text_cell(key);
  table += ",failure\n";
  for (const auto& [number, outcome] : outcomes_) {
    const Trial& trial = outcome.trial;
    table += concat(number, ",", kTrialStateNames.at(static_cast<int>(trial.state)), ",",
                    number_cell(trial.score), ",", number_cell(trial.sharpe), ",", trial.steps, ",",
                    outcome.training.seconds);
    for (const std::string& key : keys) {
      const std::string value = trial.value_of(key);
      table += "," + (Json::parse(value, nullptr, false).is_number() ? value : text_cell(value));
    }
    table += concat(",", text_cell(trial.failure), "\n");
  }
  return write_file_atomically(writing_to_ / study_files::kTable, table);
}

}  // namespace ml
