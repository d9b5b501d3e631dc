#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/base/storage/checkpoint.hpp>
#include <ml/core/models/detail/forecasts.hpp>
#include <ml/infra/data/read_table.hpp>

namespace ml {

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

}  // namespace ml
