#include "infra/tasks/bars_task.hpp"

#include <algorithm>
#include <utility>

#include <ml/base/storage/detail/file.hpp>

#include "infra/evaluation/forecast_json.hpp"
#include "infra/evaluation/ledgers.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/predictions_csv.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/evaluation/summary_json.hpp"
#include "infra/report/run_report.hpp"
#include "infra/storage/provenance.hpp"

namespace ml {
namespace {

class BarsTask final : public TrainingTask {
 public:
  BarsTask(RunOptions options, LearnsFrom learns_from, SplitMarket bars, std::string sha256)
      : options_(std::move(options)),
        learns_from_(learns_from),
        market_(std::move(bars.market)),
        spans_(bars.spans),
        provenance_(Provenance::of(market_, spans_, std::move(sha256))) {}

  std::string description() const override {
    return concat(spans_.train.size(), " bars of ",
                  options_.data_file.empty() ? "the synthetic market" : options_.data_file);
  }

  std::string identity() const override {
    const Bars& bars = market_.bars();
    return concat(bars.size(), " bars from ", format_time(bars.front().time_ns), " to ",
                  format_time(bars.back().time_ns), " with the SHA-256 ", provenance_.data_sha256);
  }

  Result<TrainingData> training_data(const Sizing& sizing, Device device) const override {
    if (learns_from_ == LearnsFrom::kSeries) {
      return TrainingData{.device = device, .series = series_of(market_, spans_.train).series};
    }
    MarketEnvOptions sized = options_.env;
    sized.count = sizing.environments;
    sized.seed = options_.seed;
    sized.planned_steps = sizing.steps;
    ML_ASSIGN_OR_RETURN(const auto accounts,
                        MarketEnv::create(market_, spans_.train, sized, device));
    ML_ASSIGN_OR_RETURN(auto env, with_curiosity(accounts, options_.curiosity, options_.seed));
    return TrainingData{device, std::move(env)};
  }

  void stamp(Checkpoint& checkpoint) const override { provenance_.write(checkpoint); }
  std::int64_t validation_steps() const override { return spans_.validation.size(); }

  Result<Validation> validate(const Model& model) const override {
    const Span span = spans_.validation;
    ML_ASSIGN_OR_RETURN(const SpanStrategy trading, strategy_over(model, span, Feed::kBlocks));
    ML_ASSIGN_OR_RETURN(const Backtest result,
                        backtest(market_, span, trading.strategy, options_.seed));
    Validation validation{result.performance.net_log_return, json_of(result.performance)};
    if (trading.forecasts) {
      validation.score = -trading.forecasts->score.loss;
      validation.figures.update(json_of(trading.forecasts->score));
    }
    return validation;
  }

  std::optional<std::string> outlook(const std::filesystem::path& folder) const override {
    if (!options_.test.enabled) return std::nullopt;
    const LookCount count = count_looks(folder, spans_.test.of(market_.bars()));
    return span_outlook(spans_.test.size(), market_.periods_per_year(spans_.test),
                        options_.test.prior_trials + count.looks);
  }

  // Without test.enabled it ends with the validation span.
  Result<std::vector<std::string>> test(const Model& model, const RunFolder& folder,
                                        RunSummary& summary) const override {
    std::vector<std::string> left_out;
    const auto prepare = [&](Span span, Feed feed, const char* file) -> Result<TradedSpan> {
      ML_ASSIGN_OR_RETURN(const SpanStrategy trading, strategy_over(model, span, feed));
      if (trading.forecasts) {
        summary.forecast = trading.forecasts->score;
        ML_RETURN_IF_ERROR(write_predictions(*trading.forecasts, folder.file(file), left_out));
      }
      return TradedSpan{market_, span, copies_of(trading.strategy)};
    };
    ML_ASSIGN_OR_RETURN(TradedSpan traded, prepare(spans_.validation, Feed::kBlocks,
                                                   run_files::kValidationPredictions));
    if (options_.test.enabled) {
      ML_ASSIGN_OR_RETURN(traded, prepare(spans_.test, Feed::kRowByRow, run_files::kPredictions));
    }
    ML_ASSIGN_OR_RETURN(TrackRecord record, trade({traded}, options_));
    ML_ASSIGN_OR_RETURN(auto warnings, score(std::move(record), folder, summary));
    std::ranges::copy(left_out, std::back_inserter(warnings));
    return warnings;
  }

 private:
  Result<SpanStrategy> strategy_over(const Model& model, Span span, Feed feed) const {
    return model.strategy_over(market_, span, options_.forecast.cost_margin, feed);
  }

  // Notes the look, sets the score of `summary`, which is complete otherwise, writes the ledgers
  // and the report, and returns the score's warnings.
  Result<std::vector<std::string>> score(TrackRecord record, const RunFolder& folder,
                                         RunSummary& summary) const {
    const bool tests = options_.test.enabled;
    // Nothing is chosen by a study's run on validation that the study has not noted itself.
    std::vector<Look> looks;
    if (tests || !is_in_study(folder.path())) {
      looks.push_back(look_of(record, summary.weights_sha256, provenance_.data_sha256, options_));
    }
    ML_RETURN_IF_ERROR(note_in_folder(folder.path(), looks, folder.file(run_files::kLooks)));

    Judgement result;
    if (tests) {
      result = judge({&record, 1}, looks, options_, folder.path());
      ML_RETURN_IF_ERROR(
          write_file_atomically(folder.file(run_files::kEquity), equity_csv(record.backtest)));
      ML_RETURN_IF_ERROR(
          write_file_atomically(folder.file(run_files::kOrders), orders_csv(record.backtest)));
    } else {
      result = {.score = make_scorecard(record, options_), .warnings = note_in_ledger(looks)};
      result.score.span = ScoredSpan::kValidation;
      std::ranges::copy(score_warnings(record), std::back_inserter(result.warnings));
    }
    summary.score = std::move(result.score);
    RunSummary shown = summary;
    for (const std::string& warning : result.warnings) {
      if (std::ranges::count(shown.warnings, warning) == 0) shown.warnings.push_back(warning);
    }
    ML_RETURN_IF_ERROR(write_run_report(shown, std::move(record), folder.file(run_files::kMetrics),
                                        folder.file(run_files::kReport)));
    return result.warnings;
  }

  RunOptions options_;
  LearnsFrom learns_from_;
  Market market_;
  Spans spans_;
  Provenance provenance_;
};

}  // namespace

std::shared_ptr<const TrainingTask> make_bars_task(RunOptions options, LearnsFrom learns_from,
                                                   SplitMarket bars, std::string sha256) {
  return std::make_shared<BarsTask>(std::move(options), learns_from, std::move(bars),
                                    std::move(sha256));
}

}  // namespace ml
