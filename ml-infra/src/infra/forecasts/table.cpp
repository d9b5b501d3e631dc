#include "infra/forecasts/table.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ATen.h>

#include "infra/data/text.hpp"
#include "infra/text/json.hpp"

namespace ml {

// nlohmann's library finds these two by their names.
void to_json(Json& json, const TargetScale& scale) {  // NOLINT(misc-use-internal-linkage)
  json = {{"name", scale.name}, {"mean", scale.mean}, {"deviation", scale.deviation}};
}

void from_json(const Json& json, TargetScale& scale) {  // NOLINT(misc-use-internal-linkage)
  scale = {json.at("name"), json.at("mean"), json.at("deviation")};
}

namespace {

constexpr const char* kMetadataKey = "table";
constexpr int kFormatVersion = 1;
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
  const auto [least, most] = std::ranges::minmax(values);
  if (least == most) return {column.name, least, 1};
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {column.name, mean, std::sqrt(squares / count)};
}

}  // namespace

bool reads_table(RunOptions& options) {
  ForecastInput& input = options.forecast.input;
  if (input == ForecastInput::kAuto) {
    const bool is_table =
        !options.data_file.empty() && is_plain_table(options.data_file, options.data);
    input = is_table ? ForecastInput::kTable : ForecastInput::kBars;
  }
  return input == ForecastInput::kTable;
}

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

Status check_spans(const Spans& spans, const ForecastShape& shape) {
  const int least = std::max(shape.lookback, shape.horizon);
  if (spans.validation.size() >= least && spans.test.size() >= shape.horizon) return ok();
  return error(ErrorKind::kData, "validation and test have ", spans.validation.size(), " and ",
               spans.test.size(), " rows, and need ", least, " and ", shape.horizon,
               "; lower forecast.lookback or forecast.horizon, or change the split");
}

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
  const auto text = checkpoint.metadata.find(kMetadataKey);
  if (text == checkpoint.metadata.end()) {
    return error(ErrorKind::kCheckpoint, "it has no scales, so mltrade train did not write it");
  }
  try {
    ML_ASSIGN_OR_RETURN(const Json json, parse_stored(text->second, kFormatVersion, "scales"));
    TableFit fit;
    visit_fields(fit, [&](const char* key, auto& field) { json.at(key).get_to(field); });
    return fit;
  } catch (const Json::exception& failure) {
    return error(ErrorKind::kCheckpoint, "its scales are damaged: ", failure.what());
  }
}

void TableFit::write(Checkpoint& checkpoint) const {
  Json json = {{"version", kFormatVersion}};
  visit_fields(*this, [&](const char* key, const auto& field) { json[key] = field; });
  checkpoint.metadata[kMetadataKey] = dump(json);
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

Result<Forecasts> forecast_table(const Model& model, const ScaledSeries& data, Span span) {
  const Forecaster* forecaster = as_forecaster(model);
  if (forecaster == nullptr) return error(ErrorKind::kCheckpoint, "the model is no forecaster");
  const Span origins{span.begin - 1, span.end - forecaster->shape().horizon};
  return Forecasts::make(*forecaster, data, origins, span.end, Feed::kBlocks);
}

TableScore table_score(const RunOptions& options, const ScaledSeries& data, Span span,
                       ScoredSpan kind) {
  return {options.data_file, kind, span.size(), data.times_ns.at(span.begin),
          data.times_ns.at(span.end - 1)};
}

}  // namespace ml
