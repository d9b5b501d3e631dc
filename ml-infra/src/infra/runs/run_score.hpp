#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/statistics/track_record.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/summary.hpp>

#include "infra/runs/provenance.hpp"
#include "infra/runs/run_folder.hpp"

// The test of one run on a market, and the files that go with it.
namespace ml {

// Empty where the test span is to stay unseen.
std::optional<std::string> test_outlook(const Market& market, Span test, const RunOptions& options,
                                        const std::filesystem::path& folder);

// Trades the test span, or without test.enabled the validation span, and notes the look. Sets the
// score of `summary`, which is complete otherwise, writes the ledgers and the report, and returns
// the score's warnings.
Result<std::vector<std::string>> score_run(const Market& market, const Provenance& provenance,
                                           const StrategyFactory& make, const RunOptions& options,
                                           const RunFolder& folder, RunSummary& summary);

// The summary's score is that of `record`. There are learning curves where `metrics` can be read.
Status write_run_report(const RunSummary& summary, TrackRecord record,
                        const std::filesystem::path& metrics, const std::filesystem::path& file);

}  // namespace ml
