#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string_view>

#include <ml/infra/training/train.hpp>

#include "infra/storage/origin.hpp"
#include "infra/storage/run_folder.hpp"
#include "infra/studies/outcome.hpp"

namespace ml {

using Outcomes = std::map<std::int64_t, Outcome>;  // by their numbers

// The command whose study is there, or "". A saved configuration alone is none: people copy them.
std::string command_in(const std::filesystem::path& folder);

// The whole lines of a study's ledger. Neither this nor the next writes or locks.
Result<Outcomes> read_outcomes(const std::filesystem::path& folder);
Result<Checkpoint> model_of(const std::filesystem::path& folder, const Trial& trial);

// The folder of a study, locked against a second writer, and its ledger: a line for each training
// that has ended, which is on the disk before the study goes on. A study that replaces another is
// written beside it, and takes its place only in commit().
class StudyFolder {
 public:
  // Refuses a destination that claim() would, and gives the settings of the study that it resumes,
  // if it does.
  static Result<Settings> settings_to_resume(const Destination& destination,
                                             std::string_view command);

  // Starts the folder anew, or checks `origin` against the study that it resumes and reads the
  // ledger. A last line that a crash cut short is dropped. `count` trainings are to be had in all.
  static Result<std::unique_ptr<StudyFolder>> claim(const Destination& destination,
                                                    std::string_view command, const Origin& origin,
                                                    std::string_view yaml, std::int64_t count);

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& writing_to() const { return writing_to_; }
  const Outcomes& outcomes() const { return outcomes_; }

  // Of a change that makes the rest of a resumed study differ from an unbroken one.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Also saves its model, if it has one.
  Status record(Outcome outcome);

  // Removes the weights that the ledger names, but for these.
  Status drop_models(std::int64_t spared) const;

  // Writes the summary, which ends the study.
  Status commit(std::string_view summary) const;

  // The ledger for a spreadsheet, with a column for each of `keys`.
  Status write_table(const std::vector<std::string>& keys) const;

 private:
  explicit StudyFolder(std::filesystem::path path)
      : path_(std::move(path)), writing_to_(path_), lock_(path_) {}

  Status read_ledger();

  std::filesystem::path path_;
  std::filesystem::path writing_to_;
  FolderLock lock_;
  Outcomes outcomes_;
  std::vector<std::string> warnings_;
};

}  // namespace ml
