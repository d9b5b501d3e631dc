#include "infra/studies/folds.hpp"

#include <future>
#include <optional>
#include <utility>

#include "infra/evaluation/read_summary.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/storage/provenance.hpp"
#include "infra/studies/study_folder.hpp"

namespace ml {
namespace {

Status run_each(Executor& executor, std::size_t count, const auto& job) {
  std::vector<std::future<Status>> ends(count);
  for (std::size_t at = 0; at < count; ++at) {
    ends[at] = executor.submit([&job, at](Device) { return job(at); });
  }
  Status status = ok();
  for (std::future<Status>& end : ends) status.Update(end.get());
  return status;
}

std::string joint_sha256(const std::vector<Outcome>& folds) {
  Checkpoint all;
  for (const Outcome& fold : folds) all.tensors[fold.trial.weights_sha256] = {};
  return weights_sha256(all);
}

}  // namespace

Result<TrainedFolds> TrainedFolds::of(const std::filesystem::path& study,
                                      const std::map<std::int64_t, Outcome>& ledger,
                                      const WalkForwardOptions& options) {
  TrainedFolds trained{study, std::vector<std::vector<Outcome>>(options.seeds)};
  for (int number = 0; number < options.seeds * options.folds; ++number) {
    const auto found = ledger.find(number);
    if (found == ledger.end()) {
      return error(ErrorKind::kCheckpoint, study.string(), ": training ", number,
                   " has not ended; go on with walkforward --resume");
    }
    trained.outcomes[number / options.folds].push_back(found->second);
  }
  return trained;
}

Result<TradedFolds> trade_folds(const TrainedFolds& trained, const MarketData& data,
                                const RunOptions& options, const Catalog& catalog,
                                Executor& executor) {
  const std::size_t seeds = trained.outcomes.size();
  TradedFolds traded{.seeds = std::vector<TrackRecord>(seeds),
                     .data_sha256 = data_sha256(data.instruments)};

  // [folds, seeds]. The seeds of a fold have one normaliser, and so share a panel.
  std::vector<std::vector<ModelSpan>> folds(trained.outcomes.front().size());
  ML_RETURN_IF_ERROR(run_each(executor, folds.size(), [&](std::size_t fold) -> Status {
    folds[fold].clear();  // a job that runs out of memory is run again
    std::optional<Panel> panel;
    for (const std::vector<Outcome>& seed : trained.outcomes) {
      ML_ASSIGN_OR_RETURN(const Checkpoint checkpoint, model_of(trained.study, seed[fold].trial));
      ML_ASSIGN_OR_RETURN(const Provenance provenance, Provenance::read(checkpoint));
      if (provenance.data_sha256 != traded.data_sha256) {
        return error(ErrorKind::kData, options.data_file, ": the bars have changed since the folds",
                     " were trained; restore them, or score the final run on them with --data");
      }
      if (!panel) {
        ML_ASSIGN_OR_RETURN(panel, panel_with_fit(provenance.fit, provenance.fits, data, options));
      }
      ML_ASSIGN_OR_RETURN(ModelSpan span,
                          traded_span(checkpoint, catalog, *panel, provenance.spans.test, options));
      folds[fold].push_back(std::move(span));
    }
    return ok();
  }));

  ML_RETURN_IF_ERROR(run_each(executor, seeds, [&](std::size_t seed) -> Status {
    std::vector<ModelSpan> spans;
    spans.reserve(folds.size());
    for (const std::vector<ModelSpan>& fold : folds) spans.push_back(fold[seed]);
    RunOptions own = options;
    own.seed += seed;
    ML_ASSIGN_OR_RETURN(traded.seeds[seed], trade(spans, own));
    return ok();
  }));
  for (const std::vector<Outcome>& seed : trained.outcomes)
    traded.weights_sha256.push_back(joint_sha256(seed));
  return traded;
}

std::vector<Look> looks_of(const TradedFolds& traded, const RunOptions& options) {
  std::vector<Look> looks(traded.seeds.size());
  for (std::size_t seed = 0; seed < looks.size(); ++seed) {
    looks[seed] =
        look_of(traded.seeds[seed], traded.weights_sha256[seed], traded.data_sha256, options);
  }
  return looks;
}

Result<SavedWalkForward> open_walk_forward(const std::filesystem::path& study,
                                           const Catalog& catalog) {
  if (std::error_code absent; !std::filesystem::exists(study / run_files::kSummary, absent)) {
    return error(ErrorKind::kCheckpoint, study.string(), ": the study has no ", run_files::kSummary,
                 ", so it did not finish; wait for it, or finish it with walkforward --resume");
  }
  SavedWalkForward saved;
  ML_ASSIGN_OR_RETURN(saved.summary, read_summary(study / run_files::kSummary));
  const auto configured = [&]() -> Result<WalkForwardOptions> {
    ML_ASSIGN_OR_RETURN(const Settings all, read_settings(study / study_files::kConfig));
    ML_ASSIGN_OR_RETURN(const StudySettings settings, StudySettings::from(all));
    ML_RETURN_IF_ERROR(configure(settings.run, catalog).status());
    saved.settings = settings.run;
    return settings.options.walkforward;
  };
  const Result<WalkForwardOptions> options = configured();
  if (!options.ok()) return error(ErrorKind::kCheckpoint, message_of(options.status()));
  ML_ASSIGN_OR_RETURN(const auto ledger, read_outcomes(study));
  ML_ASSIGN_OR_RETURN(saved.folds, TrainedFolds::of(study, ledger, *options));
  return saved;
}

}  // namespace ml
