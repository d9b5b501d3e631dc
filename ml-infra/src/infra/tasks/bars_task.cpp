// Bars, which a model trades, and on which its test ends with a verdict.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include <ml/core/device/memory.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/config/keys.hpp"
#include "infra/evaluation/csv_files.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/evaluation/summary_json.hpp"
#include "infra/storage/provenance.hpp"
#include "infra/tasks/kinds.hpp"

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
    if (learns_from_ == LearnsFrom::kMarket)
      return TrainingData{.device = device, .market = market_, .train = spans_.train};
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

  void add_provenance(Checkpoint& checkpoint) const override { provenance_.write(checkpoint); }
  std::int64_t validation_steps() const override { return spans_.validation.size(); }

  Result<Validation> validate(const Model& model) const override {
    const Span span = spans_.validation;
    ML_ASSIGN_OR_RETURN(const SpanStrategy trading, strategy_over(model, span, Feed::kBlocks));
    ML_ASSIGN_OR_RETURN(const Backtest result,
                        backtest(market_, span, trading.strategy, options_.seed));
    Validation validation{result.performance.net_log_return, json_of(result.performance),
                          result.performance.sharpe, excess_returns_of(result.rows)};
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
    ML_ASSIGN_OR_RETURN(TrackRecord record, trade({{traded, provenance_.linear}}, options_));
    ML_ASSIGN_OR_RETURN(auto warnings, score(std::move(record), folder, summary));
    warnings.insert(warnings.end(), left_out.rbegin(), left_out.rend());  // the test's first
    return warnings;
  }

 private:
  Result<SpanStrategy> strategy_over(const Model& model, Span span, Feed feed) const {
    return model.strategy_over(market_, span, options_.forecast.cost_margin, feed);
  }

  // Notes the look, sets the score of `summary`, which is complete otherwise, writes the CSV files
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
  LearnsFrom learns_from_;
  Market market_;
  Spans spans_;
  Provenance provenance_;
};

Status check_no_agent_keys(const RunOptions& options) {
  ML_RETURN_IF_ERROR(check_unused_keys(
      options,
      [](const std::string& key) {
        return starts_with_any(key, {"env.", "curiosity.", "reward."});
      },
      concat("model=", options.model, ": it is for an agent")));
  return check_unused_keys(
      options,
      [](const std::string& key) { return key == "forecast.columns" || key == "forecast.split"; },
      "bars: it is for a table; use the keys under split and data, or set forecast.input=table");
}

// That validation and test each hold a forecast, and no test window a training label.
Status check_windows(const Spans& spans, SampleWindow window, bool tests) {
  const std::int64_t shorter =
      std::min(spans.validation.size(), (tests ? spans.test : spans.validation).size());
  if (shorter <= window.horizon) {
    return error(ErrorKind::kData, "a span of ", shorter, " bars holds no forecast of ",
                 window.horizon, "; lower forecast.horizon, or use a longer file");
  }
  const std::int64_t between = spans.test.begin - spans.train.end;
  if (!tests || between >= window.lookback - 1) return ok();
  return error(ErrorKind::kData, "only ", between, " bars lie between training and test, so a test",
               " window would hold training labels; lower forecast.lookback, or use a longer file");
}

Result<Spans> split_with_gap(const Bars& bars, const RunOptions& options, int min_gap) {
  SplitOptions split = options.split;
  split.gap = std::max(split.gap, min_gap);
  return with_data_name(split_bars(bars, split), options);
}

// What a full position is usually worth, as a multiple of equity.
double usual_full_position(std::span<const Bar> bars, const MarketOptions& market) {
  if (!market.sizing.target_volatility) return market.account.leverage;
  double squares = 0;
  for (std::size_t at = 1; at < bars.size(); ++at)
    squares += std::pow(std::log(bars[at].close / bars[at - 1].close), 2);
  const double yearly =
      std::sqrt(squares * periods_per_year(bars) / static_cast<double>(bars.size()));
  return std::min(market.account.leverage, *market.sizing.target_volatility / yearly);
}

// What trades only in whole units cannot be ordered in fractions. But volumes are also rounded, so
// this is assumed only where it costs the position little.
bool trades_in_whole_units(const BarFile& data, Span train, const MarketOptions& market) {
  const std::span<const double> adjustments = values_of(data.extra_columns, kAdjustmentColumn);
  const double small_price = 0.01 * market.account.equity *
                             usual_full_position(train.of(data.bars), market) /
                             market.instrument.multiplier;
  bool has_volume = false;
  for (std::int64_t index = train.begin; index < train.end; ++index) {
    const Bar& bar = data.bars[index];
    const auto is_whole = [](double volume) {
      return std::abs(volume - std::round(volume)) <= 1e-12 * volume;
    };
    const double traded = adjustments.empty() ? bar.volume : bar.volume * adjustments[index];
    if (bar.close > small_price || !(is_whole(bar.volume) || is_whole(traded))) return false;
    has_volume = has_volume || bar.volume > 0;
  }
  return has_volume && market.volume_unit == VolumeUnit::kContracts;
}

// Before the features are worked out, so that a run which cannot fit is refused at once.
Result<Task> task_on(const BarFile& data, Span train, const RunConfig& config, Device device) {
  const RunOptions& options = config.options;
  const int features = kMarketFeatures + static_cast<int>(data.extra_features.size());
  const int observed = observation_size_for(features);
  // The features stand twice for a while: as they are, and normalised.
  const std::int64_t on_host =
      std::ssize(data.bars) * (kBytesOf<MarketBar<double>> + (2 * kBytesOf<float> * observed));
  ML_RETURN_IF_ERROR(check_memory(c10::kCPU, on_host, "the features", "the number of bars"));

  Task task = task_for(options, device);
  if (device.is_cpu()) task.memory.taken.add("the features", on_host, "the number of bars");
  task.bars = train.size();
  task.columns = {.inputs = features, .targets = 1};
  if (config.recipe->learns_from() == LearnsFrom::kEnvironment) {
    task.spec = MarketEnv::spec_for(observed, options.env);
    task.memory = MarketEnv::budget_after(std::move(task.memory), task.bars, observed);
    task.memory =
        budget_after_curiosity(std::move(task.memory), options.curiosity, task.spec, device);
  }
  return task;
}

}  // namespace

Result<OpenTask> open_bars(RunConfig config, Device device, DataCache& cache) {
  constexpr std::int64_t kShortSpan = 5000;
  RunOptions& options = config.options;
  const LearnsFrom learns_from = config.recipe->learns_from();
  if (learns_from != LearnsFrom::kEnvironment) ML_RETURN_IF_ERROR(check_no_agent_keys(options));
  ML_ASSIGN_OR_RETURN(BarFile data, cache.bars(options));
  settle_volume_unit(data, options.market);
  ML_ASSIGN_OR_RETURN(Spans spans, split_with_gap(data.bars, options, 0));
  if (!options.market.instrument.lot && !options.data_file.empty() &&
      trades_in_whole_units(data, spans.train, options.market)) {
    options.market.instrument.lot = 1;
  }
  std::vector<std::string> warnings = std::move(data.warnings);
  if (const auto idle = changed_keys(options.synthetic);
      !idle.empty() && !options.data_file.empty()) {
    warnings.push_back(concat(idle.front().key, " has no effect, since the bars come from a file"));
  }

  ML_ASSIGN_OR_RETURN(Task task, task_on(data, spans.train, config, device));
  ML_ASSIGN_OR_RETURN(Sizing sizing, fit_recipe(config, task));
  if (task.bars < kShortSpan) {
    sizing.warnings.push_back(concat(kShortSpanWarning, ", at ", task.bars,
                                     " bars: a model can learn it by heart. Training takes ",
                                     sizing.steps, " steps"));
  }
  ML_ASSIGN_OR_RETURN(spans, split_with_gap(data.bars, options, sizing.lookahead_bars));

  ML_ASSIGN_OR_RETURN(const auto features, cache.features(data, options.market.session));
  ML_ASSIGN_OR_RETURN(Market market,
                      with_data_name(Market::create(std::move(data.bars), *features, options.market,
                                                    spans.train, std::move(data.extra_columns)),
                                     options));
  make_data_path_absolute(options);
  ML_RETURN_IF_ERROR(
      with_data_name(check_windows(spans, config.recipe->window(), options.test.enabled), options));
  std::ranges::copy(market_warnings(market, spans.train), std::back_inserter(warnings));

  const SplitMarket bars{std::move(market), spans};
  const auto own = std::make_shared<BarsTask>(options, learns_from, bars, cache.sha256());
  return OpenTask{own,
                  ResolvedConfig(std::move(config)),
                  std::move(task),
                  std::move(sizing),
                  std::move(warnings),
                  bars};
}

}  // namespace ml
