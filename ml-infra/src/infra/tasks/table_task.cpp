
#include <filesystem>
#include <utility>

#include "infra/config/idle_keys.hpp"
#include "infra/config/keys.hpp"
#include "infra/evaluation/forecast_json.hpp"
#include "infra/evaluation/predictions_csv.hpp"
#include "infra/tasks/kinds.hpp"
#include "infra/tasks/table.hpp"

namespace ml {
namespace {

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

  Result<TrainingData> training_data(const Sizing& /*sizing*/, Device device) const override {
    return TrainingData{.device = device, .series = data_.series.rows(spans_.train)};
  }

  std::int64_t validation_steps() const override { return spans_.validation.size(); }
  void stamp(Checkpoint& checkpoint) const override { fit_.write(checkpoint); }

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
  ML_RETURN_IF_ERROR(check_idle_keys(
      options, [](const std::string& key) { return !is_table_key(key); },
      "a plain table: it is for bars, which need a close (data.columns.close)"));
  const auto is_share = [](const std::string& key) { return key.starts_with("split."); };
  return options.forecast.split.empty() ? ok()
                                        : check_idle_keys(options, is_share, "forecast.split");
}

}  // namespace

bool is_table_key(const std::string& key) {
  return is_every_runs_key(key) || key == "split.validation" || key == "split.test" ||
         starts_with_any(
             key, {"data.file", "data.on_bad_row", "data.time", "data.decimal", "data.columns.time",
                   "data.columns.clock", "data.limits.", "test.enabled", "forecast.input",
                   "forecast.columns", "forecast.split"});
}

Result<OpenTask> open_table(RunConfig config, Device device, DataCache& cache) {
  RunOptions& options = config.options;
  ML_RETURN_IF_ERROR(check_keys(options));
  ML_ASSIGN_OR_RETURN(NumberTable table, cache.table(options));
  ML_ASSIGN_OR_RETURN(const Spans spans,
                      name_data(split_table(std::ssize(table.times_ns), options), options));
  Task task = task_for(options, device);
  task.bars = spans.train.size();
  task.columns = {.inputs = static_cast<int>(table.columns.size())};
  ML_ASSIGN_OR_RETURN(Sizing sizing, name_data(fit_recipe(config, task), options));
  ML_RETURN_IF_ERROR(name_data(check_spans(spans, config.recipe->window()), options));

  TableFit fit = TableFit::of(table, spans);
  ML_ASSIGN_OR_RETURN(ScaledSeries data, name_data(fit.standardize(table), options));
  make_data_path_absolute(options);
  const auto own = std::make_shared<TableTask>(options, std::move(data), spans, std::move(fit));
  return OpenTask{own, ResolvedConfig(std::move(config)), std::move(task), std::move(sizing),
                  std::move(table.warnings)};
}

}  // namespace ml
