#include "infra/tasks/data_cache.hpp"

#include <iterator>
#include <utility>

#include <ml/infra/data/feature_table.hpp>

#include "infra/data/series/quality.hpp"
#include "infra/storage/provenance.hpp"

namespace ml {

DataOptions with_account_columns(DataOptions data, const MarketOptions& market) {
  const std::string& spread = market.costs.spread_column;
  const CarryOptions& carry = market.carry;
  if (!spread.empty()) data.extra_columns.push_back({.name = spread});
  if (!carry.funding_column.empty()) {
    data.extra_columns.push_back(
        {carry.funding_column, carry.funding_hours ? Aggregation::kMean : Aggregation::kSum});
  }
  return data;
}

Result<BarFile> load_bars(const RunOptions& options) {
  if (!options.data_file.empty()) {
    ML_ASSIGN_OR_RETURN(
        BarFile file,
        read_bar_file(options.data_file, with_account_columns(options.data, options.market)));
    std::ranges::move(data::quality_warnings(file.bars, typical_interval_s(file.bars)),
                      std::back_inserter(file.warnings));
    return file;
  }
  if (!options.data.symbol.empty()) {
    return error(ErrorKind::kConfiguration, "the symbol '", options.data.symbol,
                 "' needs a file that holds it; give one with --data");
  }
  if (!options.data.extra_features.empty() || !options.data.trusted_features.empty() ||
      !options.data.interval.empty()) {
    return error(ErrorKind::kConfiguration,
                 "data.extra_features, data.trusted_features and data.interval need a file; give "
                 "one with --data");
  }
  ML_ASSIGN_OR_RETURN(Bars bars, synthetic_bars(options.synthetic));
  return BarFile{.bars = std::move(bars)};
}

void settle_volume_unit(const BarFile& data, MarketOptions& market) {
  if (data.volume_is_ticks) market.volume_unit = VolumeUnit::kTicks;
  if (data.volume_is_base) market.volume_unit = VolumeUnit::kBase;
}

Status with_data_name(const Status& status, const RunOptions& options) {
  if (kind_of(status) != ErrorKind::kData) return status;
  return with_context(status, options.data_file.empty() ? "synthetic.bars" : options.data_file);
}

Result<Market> market_with_fit(const MarketFit& fit, BarFile data, const RunOptions& options) {
  ML_ASSIGN_OR_RETURN(const FeatureTable features, features_of(data, options.market.session));
  return with_data_name(Market::create(std::move(data.bars), features, options.market, fit,
                                       std::move(data.extra_columns)),
                        options);
}

Result<BarFile> DataCache::bars(const RunOptions& options) {
  if (bars_) return *bars_;
  ML_ASSIGN_OR_RETURN(BarFile data, load_bars(options));
  sha256_ = data_sha256(data);
  if (keeps_) bars_ = data;
  return data;
}

Result<NumberTable> DataCache::table(const RunOptions& options) {
  if (table_) return *table_;
  ML_ASSIGN_OR_RETURN(NumberTable read,
                      read_table(options.data_file, options.data, options.forecast.columns));
  if (keeps_) table_ = read;
  return read;
}

Result<std::shared_ptr<const FeatureTable>> DataCache::features(const BarFile& data,
                                                                const SessionOptions& session) {
  if (features_) return features_;
  ML_ASSIGN_OR_RETURN(FeatureTable table, features_of(data, session));
  auto shared = std::make_shared<const FeatureTable>(std::move(table));
  if (keeps_) features_ = shared;
  return shared;
}

}  // namespace ml
