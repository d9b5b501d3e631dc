#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/base/market/backtest/ensemble.hpp>
#include <ml/base/market/backtest/execution_quality.hpp>
#include <ml/base/market/signal/importance.hpp>
#include <ml/base/verdict/verdict.hpp>
#include <ml/core/models/forecast_score.hpp>

namespace ml {

// What a run was expected to take of its device, and what its process took.
struct MemoryProfile {
  std::int64_t estimated_bytes = 0;  // of its tensors; 0 where the model gives no estimate
  std::map<std::string, std::int64_t> estimated_parts;
  std::int64_t peak_bytes = 0;           // tensors on a GPU, and all that is resident on a CPU
  std::int64_t peak_reserved_bytes = 0;  // with what a GPU's allocator kept for reuse
  std::int64_t peak_host_bytes = 0;
};

// A labelled line of a summary or a report.
struct Fact {
  std::string label;  // "Device"
  std::string value;
};

// The model of a backtest of a user's exposures, whose TrainingRecord is otherwise empty.
inline constexpr const char* kExposuresModel = "exposures";

// How a model was trained.
struct TrainingRecord {
  std::string model;
  std::string device;    // "cuda:0"
  std::string hardware;  // "NVIDIA H100 80GB HBM3"
  std::string path;
  std::string path_reason;
  std::string kernels;  // empty where the summary is older than that key
  std::string precision;
  std::uint64_t seed = 0;
  int environments = 0;
  std::int64_t planned_steps = 0;
  std::int64_t steps = 0;  // fewer than planned after an early stop
  double seconds = 0;      // from the first step to the last, with all that happened between them
  std::int64_t best_steps = 0;
  double best_validation = 0;  // a total utility, a mean return of episodes, or minus a loss
  std::string last_weights_sha256;
  std::vector<std::string> warnings;  // the model's own, which hold for every later result
  MemoryProfile memory;
  std::int64_t resumed_from_step = 0;

  double env_steps_per_s() const { return static_cast<double>(steps) / seconds; }
};

// The share of bars at which each value of each branch was chosen.
struct ActionMix {
  std::array<double, kExposures> exposure{};
  std::array<double, kOrderTypes> order{};
  std::array<double, kUrgencies> urgency{};
};

struct BaselineScore {
  std::string name;
  Performance performance;
};

// One instrument's part in a portfolio's result.
struct InstrumentScore {
  std::string symbol;
  std::int64_t bars = 0;
  std::int64_t trades = 0;
  double profit = 0;         // net, in the account's currency
  double contribution = 0;   // as InstrumentRecord's
  double mean_exposure = 0;  // of its targets, as a share of equity
  double turnover = 0;       // the value traded in a year, as a multiple of equity
};

struct PortfolioScore {
  std::vector<InstrumentScore> instruments;
  double mean_gross = 0;  // of what was held, as a share of equity, like the next
  double mean_net = 0;
  double turnover = 0;  // as each instrument's
};

enum class ScoredSpan : std::uint8_t {
  kTest,
  kValidation,  // the test span was left unseen
  kAll,         // of some other data
  kFolds,       // the spans out of sample of a walk-forward, joined
  kGiven,       // from a user's first exposure to the last
};

// What a verdict holds for, so that it can be checked before it is passed on.
struct VerdictBasis {
  std::map<std::string, std::string>
      settings;  // that bear on trading and are not at their defaults
  std::vector<std::array<std::string, 2>>
      looks;  // its own: the hashes of the weights and the terms
  std::int64_t prior_trials = 0;
};

struct Scorecard;

// The same span, traded again on quotes.
struct ReplayScore {
  std::string quotes_file;
  std::int64_t quotes = 0;  // that were read, like the next
  std::int64_t trades = 0;
  std::shared_ptr<const Scorecard> score;
};

// An agent and the baselines on one span, under the same costs.
struct Scorecard {
  std::string data_file;  // empty for the synthetic market
  std::string symbol;
  ScoredSpan span = ScoredSpan::kTest;
  std::int64_t first_time_ns = 0;
  std::int64_t last_time_ns = 0;
  double periods_per_year = 0;
  MarketOptions market;
  double mean_spread_bps = kAssumedSpreadBps;  // that was charged

  Performance agent;
  Profit<double> profit;
  ActionMix actions;
  std::optional<PortfolioScore> portfolio;
  std::vector<BaselineScore> baselines;  // with "oracle" on the synthetic market
  std::optional<double> oracle_share;    // of its net Sharpe ratio, where that is above 0
  std::optional<Assessment> assessment;  // empty for the validation span
  VerdictBasis basis;                    // of the assessment
  ExecutionQuality execution;
  bool is_spread_quoted = false;        // by the data, and so not assumed
  std::optional<ReplayScore> replayed;  // which the assessment then goes by

  bool is_synthetic() const { return data_file.empty(); }
};

// An agent and random actions in an environment, over episodes that training never saw.
struct EpisodeScore {
  std::string env;
  int episodes = 0;
  double mean_return = 0;
  double random_mean_return = 0;
};

// The rows of a plain table that a forecaster was scored on.
struct TableScore {
  std::string data_file;
  ScoredSpan span = ScoredSpan::kTest;
  std::int64_t rows = 0;
  std::int64_t first_time_ns = 0;
  std::int64_t last_time_ns = 0;
};

// What a model on bars goes by, on the validation span.
struct ModelAnalysis {
  std::vector<FeatureImportance> importance;  // empty in what was stored without it
  std::optional<Agreement> agreement;         // of an ensemble
};

struct RunSummary {
  std::filesystem::path folder;
  TrainingRecord training;
  std::string weights_sha256;  // of the checkpoint that was scored
  std::variant<Scorecard, EpisodeScore, TableScore> score;
  std::vector<std::string> warnings;
  std::optional<ForecastScore> forecast;  // of a forecaster, on the span of `score`
  ModelAnalysis analysis;

  // Of a run on a market.
  const Scorecard& scorecard() const { return std::get<Scorecard>(score); }
};

// One object, as summary.json holds it.
std::string to_json(const RunSummary& summary);

// A short report for a terminal, without the warnings.
std::string to_text(const RunSummary& summary);

// The part of it from the data to the verdict.
std::string to_text(const std::string& model, const Scorecard& score);

}  // namespace ml
