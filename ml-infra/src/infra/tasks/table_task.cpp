// A plain table, whose columns a forecaster is scored on.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "infra/config/keys.hpp"
#include "infra/evaluation/csv_files.hpp"
#include "infra/evaluation/summary_json.hpp"
#include "infra/tasks/kinds.hpp"
#include "infra/tasks/table_fit.hpp"

namespace ml {
namespace {

// Whether a key of RunOptions has an effect on a table.
bool is_table_key(const std::string& key) {
  return is_common_key(key) || key == "split.validation" || key == "split.test" ||
         key == "ensemble.size" ||
         starts_with_any(
             key, {"data.file", "data.on_bad_row", "data.time", "data.decimal", "data.columns.time",
                   "data.columns.clock", "data.limits.", "test.enabled", "forecast.input",
                   "forecast.columns", "forecast.split"});
}

// Back to back. A forecast belongs to the span that holds all its labels, and its window may lie in
// the span before.
Result<Spans> split_table(std::int64_t rows, const RunOptions& options) {
  const std::vector<int>& given = options.forecast.split;
  const auto share = [rows](double part) { return std::llround(part * static_cast<double>(rows)); };
  if (!given.empty() && given.size() != 3) {
    return error(ErrorKind::kConfiguration, "forecast.split takes three row counts, for training,",
                 " validation and test, not ", given.size());
  }
  const std::int64_t validation = given.empty() ? share(options.split.validation) : given[1];
  const std::int64_t test = given.empty() ? share(options.split.test) : given[2];
  const std::int64_t train = given.empty() ? rows - validation - test : given[0];
  if (train < 1 || train + validation + test > rows) {
    return error(ErrorKind::kData, "the table's ", rows, " rows cannot be split into ", train, ", ",
                 validation, " and ", test, "; change ",
                 given.empty() ? "split.validation and split.test" : "forecast.split");
  }
  return Spans{
      {0, train}, {train, train + validation}, {train + validation, train + validation + test}};
}

// That each span holds a forecast, and that no test window holds a training label.
Status check_spans(const Spans& spans, SampleWindow window) {
  const int min_rows = std::max(window.lookback, window.horizon);
  if (spans.validation.size() >= min_rows && spans.test.size() >= window.horizon) return ok();
  return error(ErrorKind::kData, "validation and test have ", spans.validation.size(), " and ",
               spans.test.size(), " rows, and need ", min_rows, " and ", window.horizon,
               "; lower forecast.lookback or forecast.horizon, or change the split");
}

// Those whose labels lie in `span`, which must start a look-back or more into the table.
Result<Forecasts> forecast_table(const Model& model, const ScaledSeries& data, Span span) {
  ML_ASSIGN_OR_RETURN(const Forecaster* const forecaster, expect_model<Forecaster>(model));
  const Span origins{span.begin - 1, span.end - forecaster->shape().horizon};
  return make_forecasts(*forecaster, data, origins, span.end);
}

TableScore table_score(const RunOptions& options, const ScaledSeries& data, Span span,
                       ScoredSpan kind) {
  return {options.data_file, kind, span.size(), data.times_ns.at(span.begin),
          data.times_ns.at(span.end - 1)};
}

class TableTask final : public TrainingTask {
 public:
  TableTask(RunOptions options, ScaledSeries data, Spans spans, TableFit fit)
      : options_(std::move(options)), data_(std::move(data)), spans_(spans), fit_(std::move(fit)) {}

  std::string description() const override {
    return concat(spans_.train.size(), " rows of the table ", options_.data_file);
  }

  std::string identity() const override {
    return concat("a table of ", data_.times_ns.size(), " rows with the SHA-256 ",
                  fit_.data_sha256);
  }

  Result<TrainingData> training_data(const Sizing& /*sizing*/, Device device,
                                     std::uint64_t /*seed*/) const override {
    return TrainingData{.device = device, .series = data_.series.rows(spans_.train)};
  }

  std::int64_t validation_steps() const override { return spans_.validation.size(); }
  void add_provenance(Checkpoint& checkpoint) const override { fit_.write(checkpoint); }

  Result<Validation> validate(const Model& model) const override {
    ML_ASSIGN_OR_RETURN(const Forecasts forecasts, forecast_table(model, data_, spans_.validation));
    return Validation{-forecasts.score.loss, json_of(forecasts.score)};
  }

  Result<std::vector<std::string>> test(const Model& model, const RunFolder& folder,
                                        RunSummary& summary) const override {
    std::vector<std::string> warnings;
    const auto score = [&](Span span, ScoredSpan kind, const char* file) -> Status {
      ML_ASSIGN_OR_RETURN(const Forecasts forecasts, forecast_table(model, data_, span));
      summary.score = table_score(options_, data_, span, kind);
      summary.forecast = forecasts.score;
      return write_predictions(forecasts, folder.file(file), warnings);
    };
    ML_RETURN_IF_ERROR(
        score(spans_.validation, ScoredSpan::kValidation, run_files::kValidationPredictions));
    if (options_.test.enabled) {
      ML_RETURN_IF_ERROR(score(spans_.test, ScoredSpan::kTest, run_files::kPredictions));
    }
    return warnings;
  }

 private:
  RunOptions options_;
  ScaledSeries data_;
  Spans spans_;
  TableFit fit_;
};

Status check_keys(const RunOptions& options) {
  if (options.data_file.empty()) {
    return error(ErrorKind::kConfiguration,
                 "forecast.input=table needs a file; give one with --data");
  }
  ML_RETURN_IF_ERROR(check_unused_keys(
      options, [](const std::string& key) { return !is_table_key(key); },
      "a plain table: it is for bars, which need a close (data.columns.close)"));
  const auto is_share = [](const std::string& key) { return key.starts_with("split."); };
  return options.forecast.split.empty() ? ok()
                                        : check_unused_keys(options, is_share, "forecast.split");
}

Result<NumberTable> read_again(const RunOptions& options, const TableFit& fit, bool is_own) {
  std::vector<std::string> names = options.forecast.columns;
  if (!is_own) {
    names.resize(fit.columns.size());
    std::ranges::transform(fit.columns, names.begin(), &TargetScale::name);
  }
  ML_ASSIGN_OR_RETURN(NumberTable table, read_table(options.data_file, options.data, names));
  if (!is_own || data_sha256(table) == fit.data_sha256) return table;
  return error(ErrorKind::kData, options.data_file, ": the table has changed since the run was",
               " trained, so its test span is gone; restore it, or score it as it is with --data");
}

}  // namespace

Result<OpenTask> open_table(RunConfig config, Device device, DataCache& cache) {
  RunOptions& options = config.options;
  ML_RETURN_IF_ERROR(check_keys(options));
  ML_ASSIGN_OR_RETURN(NumberTable table, cache.table(options));
  ML_ASSIGN_OR_RETURN(const Spans spans,
                      with_data_name(split_table(std::ssize(table.times_ns), options), options));
  Task task = task_for(options, device);
  task.bars = spans.train.size();
  task.columns = {.inputs = static_cast<int>(table.columns.size())};
  ML_ASSIGN_OR_RETURN(Sizing sizing, with_data_name(fit_recipe(config, task), options));
  ML_RETURN_IF_ERROR(with_data_name(check_spans(spans, config.recipe->window()), options));

  TableFit fit = TableFit::of(table, spans);
  ML_ASSIGN_OR_RETURN(ScaledSeries data, with_data_name(fit.standardize(table), options));
  make_data_path_absolute(options);
  const auto own = std::make_shared<TableTask>(options, std::move(data), spans, std::move(fit));
  return OpenTask{own, ResolvedConfig(std::move(config)), std::move(task), std::move(sizing),
                  std::move(table.warnings)};
}

Status evaluate_table(const Evaluation& evaluation, RunSummary& summary) {
  const auto& [run, catalog, changes, report] = evaluation;
  ML_ASSIGN_OR_RETURN(const RunOptions options, options_after(run.settings, changes, catalog));
  for (const Setting& change : changes) {
    if (is_table_key(change.key)) continue;
    return error(ErrorKind::kConfiguration, change.origin, ": '", change.key,
                 "' clashes with this run: it was trained on a plain table");
  }
  const Result<TableFit> stored = TableFit::read(run.best);
  if (!stored.ok())
    return with_context(stored.status(), (summary.folder / run_files::kBest).string());
  const TableFit& fit = *stored;
  ML_ASSIGN_OR_RETURN(const Forecaster* const model, expect_model<Forecaster>(*run.model));

  const bool is_own = !names_other_data(changes);
  ML_ASSIGN_OR_RETURN(const NumberTable table, read_again(options, fit, is_own));
  ML_ASSIGN_OR_RETURN(const ScaledSeries data, with_data_name(fit.standardize(table), options));
  const Span span = is_own ? fit.test : Span{model->shape().lookback, std::ssize(table.times_ns)};
  ML_ASSIGN_OR_RETURN(const Forecasts forecasts,
                      with_data_name(forecast_table(*model, data, span), options));
  summary.score = table_score(options, data, span, is_own ? ScoredSpan::kTest : ScoredSpan::kAll);
  summary.forecast = forecasts.score;
  std::ranges::copy(table.warnings, std::back_inserter(summary.warnings));
  if (table.interval_s != fit.interval_s) {
    summary.warnings.push_back(concat("these rows are ", table.interval_s,
                                      " s apart, but the model learned on rows ", fit.interval_s,
                                      " s apart"));
  }
  const auto seen = std::ranges::count_if(span.of(table.times_ns), [&](std::int64_t time_ns) {
    return time_ns >= fit.first_seen_ns && time_ns <= fit.last_seen_ns;
  });
  if (seen > 0) {
    summary.warnings.push_back(concat(seen, " of the ", span.size(), " scored rows overlap the",
                                      " training and validation spans, so this result is not out",
                                      " of sample"));
  }
  return ok();
}

}  // namespace ml
