// Bars, which a model trades, and on which its test ends with a verdict.
#include "infra/tasks/bars_task.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <iterator>
#include <mutex>
#include <numeric>
#include <utility>

#include <ml/base/detail/parallel.hpp>
#include <ml/core/device/detail/threads.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/evaluation/csv_files.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/evaluation/summary_json.hpp"
#include "infra/storage/provenance.hpp"
#include "infra/tasks/kinds.hpp"

namespace ml {
namespace {

// A larger position earns a higher return from the same signal, so the return alone would favour
// the checkpoint that risks the most. At a risk aversion of 1 this is the net log return, less
// `errors` of its standard errors.
double total_utility(const Backtest& result, double risk_aversion, double errors) {
  double utility = result.performance.net_log_return;
  double squares = 0;
  for (const double change : excess_returns_of(result.rows)) {
    utility += utility_of(change, risk_aversion) - change;
    squares += change * change;
  }
  return utility - (errors * std::sqrt(squares));
}

// A portfolio's size follows from its sizing options, so it is scored in standard errors of its
// return, less `errors` of them.
double t_statistic(const Backtest& result, double errors) {
  const std::vector<double> returns = excess_returns_of(result.rows);
  const double squares = std::inner_product(returns.begin(), returns.end(), returns.begin(), 0.0);
  return squares > 0 ? (std::reduce(returns.begin(), returns.end()) / std::sqrt(squares)) - errors
                     : 0;
}

class BarsTask final : public TrainingTask {
 public:
  BarsTask(RunOptions options, const ModelRecipe& recipe, SplitPanel bars, std::string sha256,
           const std::shared_ptr<Regressions>& regressions, Device device)
      : options_(std::move(options)),
        device_(device),
        learns_from_(recipe.learns_from()),
        panel_(std::move(bars.panel)),
        spans_(bars.spans),
        sha256_(std::move(sha256)),
        provenance_(std::async(std::launch::deferred, [this, regressions] {
          const auto fit = [this] { return fit_linear(panel_.unscreened(), spans_.train); };
          return Provenance::of(panel_, spans_, sha256_, regressions->baseline.get(fit));
        })) {}

  std::string description() const override {
    return concat(panel_.count_bars(spans_.train), " bars of ",
                  panel_.instruments() > 1 ? concat(panel_.instruments(), " instruments in ") : "",
                  options_.data_file.empty() ? "the synthetic market" : options_.data_file);
  }

  std::string identity() const override {
    const Bars& bars = panel_.bars();
    return concat(
        bars.size(), " bars from ", format_time(bars.front().time_ns), " to ",
        format_time(bars.back().time_ns), " with the SHA-256 ", sha256_,
        options_.market.instruments ? " and instruments of " + table_sha256(options_.market) : "");
  }

  Result<TrainingData> training_data(const Sizing& sizing, Device device,
                                     std::uint64_t seed) const override {
    if (learns_from_ == LearnsFrom::kMarket)
      return TrainingData{.device = device, .panel = panel_, .train = spans_.train};
    if (learns_from_ == LearnsFrom::kSeries) {
      return TrainingData{.device = device, .series = pooled_series(panel_, spans_.train)};
    }
    MarketEnvOptions sized = options_.env;
    sized.count = sizing.environments;
    sized.seed = seed;
    sized.planned_steps = sizing.steps;
    ML_ASSIGN_OR_RETURN(const auto accounts,
                        MarketEnv::create(panel_, spans_.train, sized, device));
    ML_ASSIGN_OR_RETURN(auto env, with_curiosity(accounts, options_.curiosity, seed));
    return TrainingData{device, std::move(env)};
  }

  void add_provenance(Checkpoint& checkpoint) const override {
    provenance_.get().write(checkpoint);
  }
  std::int64_t validation_steps() const override { return panel_.count_bars(spans_.validation); }

  Result<Validation> validate(const Model& model) const override {
    const Span span = spans_.validation;
    ML_ASSIGN_OR_RETURN(const SpanStrategy trading, quickest_strategy(model, panel_, span));
    ML_ASSIGN_OR_RETURN(const Backtest result,
                        backtest(panel_, span, trading.strategy, options_.seed));
    // Without a signal in training, luck must not be enough to beat a checkpoint that stays flat.
    const bool doubted = panel_.fit().signal && !panel_.fit().signal->is_found();
    const double errors = doubted ? options_.validation.tolerance : 0;
    Validation validation{
        is_pooled() ? t_statistic(result, errors) : total_utility(result, risk_aversion(), errors),
        json_of(result.performance), result.performance.sharpe, excess_returns_of(result.rows)};
    validation.figures["utility"] = validation.score;
    if (trading.forecasts) {
      validation.score = -trading.forecasts->score.loss;
      validation.figures.update(json_of(trading.forecasts->score));
    }
    return validation;
  }

  // With few inputs an agent has little to learn by heart, and it settles as its learning rate
  // falls. So does `direct` on a portfolio, where the regression's forecast steadies it.
  double validation_tolerance() const override {
    const std::optional<SignalFit>& signal = panel_.fit().signal;
    if (is_pooled() && learns_from_ == LearnsFrom::kMarket && signal && signal->is_found())
      return luck();
    if (learns_from_ != LearnsFrom::kEnvironment || panel_.fit().unscreened_scale.empty()) return 0;
    return luck();
  }

  // A run of fewer passes over its bars has not learned yet, and is scored as it is.
  bool prefers_flat(double highest_score, std::int64_t steps) const override {
    constexpr std::int64_t kMinPasses = 10;
    const std::optional<SignalFit>& signal = panel_.fit().signal;
    return signal && learns_from_ != LearnsFrom::kSeries &&
           steps >= kMinPasses * panel_.count_bars(spans_.train) &&
           highest_score < (signal->is_found() ? -luck() : 0);
  }

  std::optional<std::string> outlook(const std::filesystem::path& folder) const override {
    if (!options_.test.enabled) return std::nullopt;
    const LookCount count = count_looks(folder, spans_.test.of(panel_.bars()));
    return span_outlook(spans_.test.size(), panel_.periods_per_year(spans_.test),
                        options_.test.prior_trials + count.looks);
  }

  // Without test.enabled it ends with the validation span.
  Result<std::vector<std::string>> test(const Model& model, const RunFolder& folder,
                                        RunSummary& summary) const override {
    const bool tests = options_.test.enabled;
    TrackRecord record;
    std::shared_ptr<const Forecasts> forecasts;
    std::vector<std::string> left_out;
    const auto trade_scored_span = [&]() -> Status {
      const Span span = tests ? spans_.test : spans_.validation;
      // What is scored is forecast on the CPU, so that `evaluate` gives the same on any machine.
      ML_ASSIGN_OR_RETURN(const SpanStrategy trading,
                          model.strategy_over(panel_, span, options_.forecast.cost_margin));
      forecasts = trading.forecasts;
      const TradedSpan traded{panel_, span, copies_of(trading.strategy)};
      ML_ASSIGN_OR_RETURN(record, trade({{traded, provenance_.get().linear}}, options_));
      return ok();
    };
    const auto forecast_validation = [&]() -> Status {
      if (!tests) return ok();
      ML_ASSIGN_OR_RETURN(const SpanStrategy trading,
                          quickest_strategy(model, panel_, spans_.validation));
      if (!trading.forecasts) return ok();
      return write_predictions(*trading.forecasts, folder.file(run_files::kValidationPredictions),
                               left_out);
    };
    const auto analyze_model = [&]() -> Status {
      ML_ASSIGN_OR_RETURN(summary.analysis, analyze(model));
      return ok();
    };
    const std::array<std::function<Status()>, 3> jobs = {analyze_model, forecast_validation,
                                                         trade_scored_span};
    ML_RETURN_IF_ERROR(run_in_parallel(
        jobs.size(), [&](std::size_t at) { return jobs.at(at)(); },
        static_cast<std::size_t>(at::get_num_threads())));  // a study's worker has one

    if (forecasts) summary.forecast = forecasts->score;
    ML_ASSIGN_OR_RETURN(auto warnings, score(std::move(record), folder, summary));
    if (forecasts) {  // only now, so that a run which fails leaves no look uncounted
      const char* file = tests ? run_files::kPredictions : run_files::kValidationPredictions;
      ML_RETURN_IF_ERROR(write_predictions(*forecasts, folder.file(file), warnings));
    }
    add_warnings(warnings, left_out);
    return warnings;
  }

 private:
  bool is_pooled() const { return panel_.fit().pooled > 0; }

  double full_deviation() const { return panel_.market().rules().full_deviation(); }

  // How much of a usual position's score on validation is put down to luck.
  double luck() const {
    if (is_pooled()) return options_.validation.tolerance;
    return options_.validation.tolerance * full_deviation() / kDeviationsForFull *
           std::sqrt(spans_.validation.size());
  }

  // The same for every kind of reward, so that trials can be compared.
  double risk_aversion() const {
    const std::optional<SignalFit>& signal = panel_.fit().signal;
    return options_.market.reward.risk_aversion.value_or(
        signal ? risk_aversion_for(*signal, full_deviation()) : 1);
  }

  // The run's GPU makes a forecaster's forecasts, beside its training and for one thread at a time:
  // the memory estimate allows for one.
  Result<SpanStrategy> quickest_strategy(const Model& model, const Panel& panel, Span span) const {
    const double margin = options_.forecast.cost_margin;
    const auto* forecaster = dynamic_cast<const Forecaster*>(&model);
    if (!device_.is_cuda() || forecaster == nullptr || forecaster->windows_on_gpu() == 0)
      return model.strategy_over(panel, span, margin);
    Result<SpanStrategy> made;
    const std::scoped_lock lock(gpu_);
    run_apart(device_, [&] {
      const Result<std::unique_ptr<Forecaster>> on_gpu = forecaster->to(device_);
      made = on_gpu.ok() ? (*on_gpu)->strategy_over(panel, span, margin) : on_gpu.status();
    });
    return made;
  }

  Result<ModelAnalysis> analyze(const Model& model) const {
    constexpr std::int64_t kMaxBars = 50'000;  // each feature takes a backtest
    const std::int64_t times = std::max(kMaxBars / panel_.instruments(), kMinVerdictBars);
    const Span span{std::max(spans_.validation.begin, spans_.validation.end - times),
                    spans_.validation.end};
    const auto trade_on = [this](const Model& own, const Panel& panel,
                                 Span bars) -> Result<Strategy> {
      ML_ASSIGN_OR_RETURN(SpanStrategy trading, quickest_strategy(own, panel, bars));
      return std::move(trading.strategy);
    };
    ModelAnalysis analysis;
    ML_ASSIGN_OR_RETURN(
        analysis.importance,
        feature_importance(panel_, span, std::bind_front(trade_on, std::cref(model)), options_.seed,
                           device_.is_cuda() ? in_turn : on_each_thread));
    if (model.members().size() == 1) return analysis;
    std::vector<Strategy> members;
    for (const Model* member : model.members()) {
      ML_ASSIGN_OR_RETURN(members.emplace_back(), trade_on(*member, panel_, span));
    }
    ML_ASSIGN_OR_RETURN(analysis.agreement, agreement_of(members, panel_, span, options_.seed));
    return analysis;
  }

  // Notes the look, sets the score of `summary`, which is complete otherwise, writes the CSV files
  // and the report, and returns the score's warnings.
  Result<std::vector<std::string>> score(TrackRecord record, const RunFolder& folder,
                                         RunSummary& summary) const {
    const bool tests = options_.test.enabled;
    // Nothing is chosen by a study's run on validation that the study has not noted itself.
    std::vector<Look> looks;
    if (tests || !is_in_study(folder.path())) {
      looks.push_back(look_of(record, summary.weights_sha256, sha256_, options_));
    }
    ML_RETURN_IF_ERROR(note_in_folder(folder.path(), looks, folder.file(run_files::kLooks)));

    AssessedScore result;
    if (tests) {
      result = score_with_verdict({&record, 1}, looks, options_, folder.path());
      ML_RETURN_IF_ERROR(write_backtest(record.backtest, folder.writing_to()));
    } else {
      result = {.score = make_scorecard(record, options_), .warnings = note_in_ledger(looks)};
      result.score.span = ScoredSpan::kValidation;
      std::ranges::copy(score_warnings(record), std::back_inserter(result.warnings));
    }
    summary.score = std::move(result.score);
    RunSummary shown = summary;
    add_warnings(shown.warnings, result.warnings);
    ML_RETURN_IF_ERROR(write_run_report(shown, std::move(record), folder.file(run_files::kMetrics),
                                        folder.file(run_files::kReport)));
    return result.warnings;
  }

  RunOptions options_;
  Device device_;
  mutable std::mutex gpu_;
  LearnsFrom learns_from_;
  Panel panel_;
  Spans spans_;
  std::string sha256_;
  std::shared_future<Provenance>
      provenance_;  // fits a regression, which a task that only plans never needs
};

}  // namespace

std::shared_ptr<const TrainingTask> bars_task(RunOptions options, const ModelRecipe& recipe,
                                              SplitPanel bars, std::string sha256,
                                              const std::shared_ptr<Regressions>& regressions,
                                              Device device) {
  return std::make_shared<BarsTask>(std::move(options), recipe, std::move(bars), std::move(sha256),
                                    regressions, device);
}

}  // namespace ml
