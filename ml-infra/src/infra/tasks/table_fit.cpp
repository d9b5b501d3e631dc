#include "infra/tasks/table_fit.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include <ATen/ATen.h>

#include "infra/data/cells/messages.hpp"
#include "infra/evaluation/summary_json.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

constexpr const char* kTableFitKey = "table";
constexpr int kTableFitVersion = 1;
constexpr double kMaxDeviations = 1e9;  // its square must fit fp32 with room to spare

// One list of keys, for writing and for reading.
void visit_fields(auto& fit, const auto& visit) {
  visit("columns", fit.columns);
  visit("data_sha256", fit.data_sha256);
  visit("interval_s", fit.interval_s);
  visit("first_seen_ns", fit.first_seen_ns);
  visit("last_seen_ns", fit.last_seen_ns);
  visit("test_begin", fit.test.begin);
  visit("test_end", fit.test.end);
}

// A column that is constant keeps its own unit.
TargetScale scale_of(const BarColumn& column, Span train) {
  const std::span<const double> values = train.of(column.values);
  const auto [lowest, highest] = std::ranges::minmax(values);
  if (lowest == highest) return {column.name, lowest, 1};
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {column.name, mean, std::sqrt(squares / count)};
}

}  // namespace

TableFit TableFit::of(const NumberTable& table, const Spans& spans) {
  TableFit fit{.data_sha256 = ml::data_sha256(table),
               .interval_s = table.interval_s,
               .first_seen_ns = table.times_ns.front(),
               .last_seen_ns = table.times_ns.at(spans.validation.end - 1),
               .test = spans.test};
  std::ranges::transform(table.columns, std::back_inserter(fit.columns),
                         [&](const BarColumn& column) { return scale_of(column, spans.train); });
  return fit;
}

Result<TableFit> TableFit::read(const Checkpoint& checkpoint) {
  const auto text = checkpoint.metadata.find(kTableFitKey);
  if (text == checkpoint.metadata.end()) {
    return error(ErrorKind::kCheckpoint, "it has no scales, so mltrade train did not write it");
  }
  try {
    ML_ASSIGN_OR_RETURN(const Json json, parse_stored(text->second, kTableFitVersion, "scales"));
    TableFit fit;
    visit_fields(fit, [&](const char* key, auto& field) { json.at(key).get_to(field); });
    return fit;
  } catch (const Json::exception& failure) {
    return error(ErrorKind::kCheckpoint, "its scales are damaged: ", failure.what());
  }
}

void TableFit::write(Checkpoint& checkpoint) const {
  Json json = {{"version", kTableFitVersion}};
  visit_fields(*this, [&](const char* key, const auto& field) { json[key] = field; });
  checkpoint.metadata[kTableFitKey] = dump(json);
}

Result<ScaledSeries> TableFit::standardize(const NumberTable& table) const {
  const std::int64_t rows = std::ssize(table.times_ns);
  ScaledSeries scaled{{at::empty({rows, std::ssize(columns)})}, columns, table.times_ns};
  auto values = scaled.series.inputs.accessor<float, 2>();
  for (std::int64_t at = 0; at < std::ssize(columns); ++at) {
    const auto& [name, mean, deviation] = columns[at];
    const std::vector<double>& raw = table.columns.at(at).values;
    for (std::int64_t row = 0; row < rows; ++row) {
      const double value = (raw[row] - mean) / deviation;
      if (!std::isfinite(deviation) || !std::isless(std::abs(value), kMaxDeviations)) {
        return data::fault("column ", data::excerpt(name), " is ", raw[row], " at ",
                           format_time(table.times_ns[row]),
                           ", which cannot be put on the scale of",
                           " its training rows; fix the value, or rescale the column");
      }
      values[row][at] = static_cast<float>(value);
    }
  }
  return scaled;
}

std::string data_sha256(const NumberTable& table) {
  Checkpoint holder;
  const auto hold = [&](std::span<const std::byte> bytes) {
    holder.tensors[concat(holder.tensors.size())] = {
        DType::kU8, {std::ssize(bytes)}, {bytes.begin(), bytes.end()}};
  };
  hold(std::as_bytes(std::span(table.times_ns)));
  for (const BarColumn& column : table.columns) hold(std::as_bytes(std::span(column.values)));
  return weights_sha256(holder);
}

}  // namespace ml
