#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/verdict/track_record.hpp>
#include <ml/infra/evaluation/comparison.hpp>
#include <ml/infra/evaluation/summary.hpp>
#include <ml/infra/evaluation/trial.hpp>

// report.html: one page with inline SVG, which runs no script and loads nothing. Its size does not
// grow with the number of bars. Every string here is plain text, and is shown as such.
namespace ml {

struct LearningPoint {
  std::int64_t steps = 0;
  double value = 0;
};

// Of one training.
struct LearningCurve {
  std::vector<LearningPoint> validation;  // the net log return
  std::vector<LearningPoint> reward;
  std::vector<LearningPoint> loss;
  std::vector<LearningPoint> validation_loss;  // of a forecaster
};

// From a metrics.jsonl. Lines that cannot be read, such as a last one cut short, are left out.
Result<LearningCurve> read_learning_curve(const std::filesystem::path& metrics);

struct RunReport {
  std::string model;
  Scorecard score;                      // of `record`
  TrackRecord record;                   // of several seeds, the median one's
  std::vector<LearningCurve> learning;  // one for each training
  std::vector<Fact> facts;              // on training; the page adds the data and the costs
  std::vector<std::string> warnings;
  ModelAnalysis analysis;
  std::optional<ForecastScore> forecast;
  // Where `score` and `record` are those of a replay of quotes, the score on bars that holds it.
  std::optional<Scorecard> on_bars;
};

// Of one fold's span out of sample, which begins and ends at these bars.
struct FoldResult {
  std::int64_t first_time_ns = 0;
  std::int64_t last_time_ns = 0;
  std::vector<Performance> seeds;  // in the order of WalkForwardReport::seeds
};

struct WalkForwardReport {
  RunReport joined;
  std::vector<FoldResult> folds;
  std::vector<Track> seeds;  // each seed's joined TrackRecord::agent, named such as "seed 0"
};

struct StudyReport {
  RunReport winner;                  // on the test span
  std::string objective;             // in words: "net log return on validation"
  std::vector<std::string> options;  // the keys that were searched
  std::vector<Trial> trials;         // in the order in which they were made
  std::size_t best = 0;              // an index into `trials`
  std::optional<double> dsr;         // of the winner on validation, deflated by all trials
  std::optional<double> pbo;
};

std::string to_html(const RunReport& report);
std::string to_html(const WalkForwardReport& report);
std::string to_html(const StudyReport& report);
std::string to_html(const Comparison& comparison);

// The summary's score is that of `record`. There are learning curves where `metrics` can be read.
Status write_run_report(const RunSummary& summary, TrackRecord record,
                        const std::filesystem::path& metrics, const std::filesystem::path& file);

}  // namespace ml
