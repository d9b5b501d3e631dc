#include "infra/runs/saved_run.hpp"

#include <utility>

#include "infra/runs/run_folder.hpp"
#include "infra/runs/summary_json.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

Result<RunConfig> read_config(const fs::path& file, const Catalog& catalog) {
  ML_ASSIGN_OR_RETURN(const Settings settings, read_settings(file));
  return configure(settings, catalog);
}

}  // namespace

Result<fs::path> run_of(const fs::path& folder) {
  ML_RETURN_IF_ERROR(recover_folder((folder / "..").lexically_normal(),
                                    run_files::kSummary));  // it may be a study's
  ML_RETURN_IF_ERROR(recover_folder(folder, run_files::kSummary));
  std::error_code absent;
  if (!fs::exists(folder / run_files::kStudyConfig, absent)) return folder;
  for (const char* name : {run_files::kBestRun, run_files::kFinalRun}) {
    ML_RETURN_IF_ERROR(recover_folder(folder / name, run_files::kSummary));
    if (fs::exists(folder / name / run_files::kConfig, absent)) return folder / name;
  }
  return error(ErrorKind::kCheckpoint, folder.string(), ": this study holds no run yet; tune ",
               "--resume writes best/, and walkforward --resume --final writes final/");
}

Result<SavedRun> open_run(const fs::path& run, const Catalog& catalog) {
  std::error_code absent;
  if (!fs::exists(run / run_files::kConfig, absent)) {
    return error(ErrorKind::kCheckpoint, run.string(),
                 ": no run is here; give a folder that mltrade train wrote");
  }
  if (!fs::exists(run / run_files::kSummary, absent)) {
    return error(ErrorKind::kCheckpoint, run.string(), ": the run has no ", run_files::kSummary,
                 ", so it did not finish; wait for it, or finish it with train --resume");
  }
  SavedRun saved;
  ML_ASSIGN_OR_RETURN(saved.summary, read_summary(run / run_files::kSummary));
  try {
    saved.training = training_record_from(saved.summary);
  } catch (const Json::exception& failure) {
    return damaged_summary(run / run_files::kSummary, failure);
  }
  Result<RunConfig> config = read_config(run / run_files::kConfig, catalog);
  if (!config.ok()) return error(ErrorKind::kCheckpoint, message_of(config.status()));
  saved.config = *std::move(config);

  const fs::path best = run / run_files::kBest;
  ML_ASSIGN_OR_RETURN(saved.best, load_checkpoint(best));
  Result<std::unique_ptr<Model>> model = catalog.load(saved.best);
  if (!model.ok()) return with_context(model.status(), best.string());
  saved.model = *std::move(model);
  if (saved.config.options.env_kind != EnvKind::kMarket || saved.is_on_table()) return saved;
  Result<Provenance> provenance = Provenance::read(saved.best);
  if (!provenance.ok()) return with_context(provenance.status(), best.string());
  saved.provenance = *std::move(provenance);
  return saved;
}

}  // namespace ml
