#pragma once

#include <filesystem>

#include <ml/infra/report/report.hpp>

namespace ml {

// The summary's score is that of `record`. There are learning curves where `metrics` can be read.
Status write_run_report(const RunSummary& summary, TrackRecord record,
                        const std::filesystem::path& metrics, const std::filesystem::path& file);

}  // namespace ml
