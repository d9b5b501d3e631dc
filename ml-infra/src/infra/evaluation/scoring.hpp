#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/signal/linear.hpp>
#include <ml/base/verdict/verdict.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/evaluation/summary.hpp>

#include "infra/evaluation/look.hpp"
#include "infra/text/json.hpp"

// What all commands that score share, so that they give the same numbers:
//
//   ML_ASSIGN_OR_RETURN(auto record, trade({traded}, options));
//   const Look look = look_of(record, weights_sha256, data_sha256, options);
//   const AssessedScore result = score_with_verdict({&record, 1}, {&look, 1}, options, folder);
namespace ml {

// A model's turn at the account, with the linear baseline that was fitted on the same training
// span.
struct ModelSpan {
  TradedSpan traded;
  std::optional<LinearModel> linear;
};

// How a saved model trades `span`.
Result<ModelSpan> traded_span(const Checkpoint& checkpoint, const Catalog& catalog,
                              const Panel& panel, Span span, const RunOptions& options);

// The track record of one account on these spans, beside the baselines.
Result<TrackRecord> trade(const std::vector<ModelSpan>& spans, const RunOptions& options);

// The keys that bear on how a trained model trades, where they are not at their defaults.
std::map<std::string, std::string> trading_settings(const RunOptions& options);

LookId look_id(std::string weights_sha256, const std::string& data_sha256, Span span,
               const RunOptions& options);

// Of a record whose spans follow one another in the same bars.
Look look_of(const TrackRecord& record, std::string weights_sha256, const std::string& data_sha256,
             const RunOptions& options);

// Without a verdict.
Scorecard make_scorecard(const TrackRecord& record, const RunOptions& options);

// Reasons to read a result with care.
std::vector<std::string> score_warnings(const TrackRecord& record);

struct AssessedScore {
  Scorecard score;  // of the median seed, with the verdict
  std::size_t median_seed = 0;
  std::vector<std::string> warnings;  // the score's, and those of the count of looks
};

// Notes the looks, one for each seed, in the user's ledger, counts the others, and gives the
// verdict. There are no fewer looks than the `stored` summary of the same bars counted, whose
// ledger may be on another machine.
AssessedScore score_with_verdict(std::span<const TrackRecord> seeds, std::span<const Look> looks,
                                 const RunOptions& options, const std::filesystem::path& folder,
                                 const Json& stored = {}, std::int64_t in_sample_bars = 0);

}  // namespace ml
