#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/core/models/detail/forecasts.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/data/read_table.hpp>
#include <ml/infra/evaluation/summary.hpp>

// A plain table, made ready for a forecaster.
namespace ml {

// Whether a key of RunOptions has an effect on a table.
bool is_table_key(const std::string& key);

// Back to back. A forecast belongs to the span that holds all its labels, and its window may lie in
// the span before.
Result<Spans> split_table(std::int64_t rows, const RunOptions& options);

// That each span holds a forecast, and that no test window holds a training label.
Status check_spans(const Spans& spans, SampleWindow window);

// What a checkpoint remembers of its table.
struct TableFit {
  std::vector<TargetScale> columns;  // of the training rows
  std::string data_sha256;
  double interval_s = 0;  // the usual time between rows
  std::int64_t first_seen_ns = 0;
  std::int64_t last_seen_ns = 0;
  Span test;

  static TableFit of(const NumberTable& table, const Spans& spans);
  static Result<TableFit> read(const Checkpoint& checkpoint);
  void write(Checkpoint& checkpoint) const;

  Result<ScaledSeries> standardize(const NumberTable& table) const;
};

std::string data_sha256(const NumberTable& table);

// Those whose labels lie in `span`, which must start a look-back or more into the table.
Result<Forecasts> forecast_table(const Model& model, const ScaledSeries& data, Span span);

TableScore table_score(const RunOptions& options, const ScaledSeries& data, Span span,
                       ScoredSpan kind);

}  // namespace ml
