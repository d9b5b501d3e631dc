#include "infra/prediction/input_file.hpp"

#include <limits>

#include <ml/base/market/data/detail/zone.hpp>
#include <ml/base/options.hpp>

#include "infra/tasks/data_cache.hpp"

namespace ml {
namespace {

runtime::Input input_at(const auto& bars, std::size_t index, const MarketOptions& market,
                        std::vector<double>& extra) {
  extra.clear();
  for (const BarColumn& column : bars.extra_features) extra.push_back(column.values[index]);
  return {bars.bars[index], extra, QuoteColumns(bars.extra_columns, market).at(index)};
}

}  // namespace

Result<InputFile> InputFile::of(const runtime::Bundle& bundle, const PredictOptions& options) {
  InputFile source{.from_ns = std::numeric_limits<std::int64_t>::min(), .market = bundle.market};
  OptionSet keys;
  declare(keys, source.data);
  for (const auto& [key, value] : bundle.reading) ML_RETURN_IF_ERROR(keys.set(key, value));
  source.data.extra_features = bundle.extra_features;
  keys.add("data.file", source.file, "");
  if (bundle.is_portfolio()) keys.add("instruments.file", source.instruments_file, "");
  for (const Setting& setting : options.data) {
    if (setting.key.starts_with("data.") && setting.key != "data.volume_unit") continue;
    if (setting.key == "instruments.file" && bundle.is_portfolio()) continue;
    return error(ErrorKind::kConfiguration, setting.origin, ": '", setting.key,
                 "' cannot be set here: only limits, and keys that say how to read the data, can");
  }
  ML_RETURN_IF_ERROR(apply_settings(options.data, keys));
  if (source.file.empty()) return error(ErrorKind::kConfiguration, "give the bars with --data");
  source.data = with_account_columns(source.data, bundle.market);
  if (!options.from.empty()) {
    ML_ASSIGN_OR_RETURN(source.from_ns, parse_time("--from", options.from));
  }
  return source;
}

Status InputFile::check(const Bars& bars, double interval_s, const PredictOptions& options) const {
  if (const double own = typical_interval_s(bars); own != 0 && own != interval_s) {
    options.on_warning(concat("these bars are ", own, " s apart, but the model learned on bars ",
                              interval_s, " s apart"));
  }
  if (!bars.empty() && bars.back().time_ns >= from_ns) return ok();
  return error(ErrorKind::kData, file, ": it has no bar, or the last is before --from");
}

runtime::Input InputFile::input(const BarFile& bars, std::size_t index,
                                std::vector<double>& extra) const {
  return input_at(bars, index, market, extra);
}

runtime::Input InputFile::input(const InstrumentBars& bars, std::size_t index,
                                std::vector<double>& extra) const {
  return input_at(bars, index, market, extra);
}

Status flushed(std::ostream& csv) {
  return csv.flush() ? ok() : error(ErrorKind::kOther, "cannot write the decisions");
}

}  // namespace ml
