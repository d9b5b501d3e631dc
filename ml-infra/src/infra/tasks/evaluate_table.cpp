#include <algorithm>
#include <iterator>

#include "infra/tasks/kinds.hpp"
#include "infra/tasks/table.hpp"

namespace ml {
namespace {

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
  ML_ASSIGN_OR_RETURN(const ScaledSeries data, name_data(fit.standardize(table), options));
  const Span span = is_own ? fit.test : Span{model->shape().lookback, std::ssize(table.times_ns)};
  ML_ASSIGN_OR_RETURN(const Forecasts forecasts,
                      name_data(forecast_table(*model, data, span), options));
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
