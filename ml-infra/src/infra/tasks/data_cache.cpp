#include "infra/tasks/data_cache.hpp"

#include <utility>

#include "infra/config/keys.hpp"
#include "infra/storage/provenance.hpp"

namespace ml {
namespace {

// `fit` is a MarketFit, or the span to fit on.
Result<Panel> panel_of_one(InstrumentBars own, const FeatureTable& features,
                           const RunOptions& options, const auto& fit) {
  ML_ASSIGN_OR_RETURN(Market market, Market::create(std::move(own.bars), features, options.market,
                                                    fit, std::move(own.extra_columns)));
  return Panel(std::move(market));
}

}  // namespace

Result<Panel> panel_with_fit(const MarketFit& fit, const InstrumentFits& fits, MarketData data,
                             const RunOptions& options) {
  ML_RETURN_IF_ERROR(check_room_for_features(data, options.market).status());
  if (options.is_portfolio())
    return with_data_name(Panel::create(std::move(data.instruments), options.market, fit, fits),
                          options);
  InstrumentBars& own = data.instruments.front();
  ML_ASSIGN_OR_RETURN(const FeatureTable features,
                      compute_features(own.bars, options.market.session, own.extra_features));
  return with_data_name(panel_of_one(std::move(own), features, options, fit), options);
}

Result<MarketData> DataCache::bars(RunOptions& options) {
  if (bars_) {
    options.market.instruments = instruments_;
    return *bars_;
  }
  ML_ASSIGN_OR_RETURN(MarketData data, load_bars(options));
  sha256_ = data_sha256(data.instruments);
  instruments_ = options.market.instruments;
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

std::shared_ptr<Regressions> DataCache::regressions(const MarketOptions& market, Span train) {
  std::string key = concat(train.begin, " ", train.end);
  for (const auto& [name, value] : changed_keys(market)) {
    if (!name.starts_with("reward.")) key += concat("\n", name, "=", value);
  }
  const std::scoped_lock lock(mutex_);
  return regressions_.try_emplace(key, std::make_shared<Regressions>()).first->second;
}

Result<Panel> DataCache::fitted_panel(MarketData data, const RunOptions& options, Span train) {
  if (options.is_portfolio())
    return with_data_name(Panel::create(std::move(data.instruments), options.market, train),
                          options);
  InstrumentBars& own = data.instruments.front();
  std::shared_ptr<const FeatureTable> features = features_;
  if (!features) {
    ML_ASSIGN_OR_RETURN(FeatureTable table,
                        compute_features(own.bars, options.market.session, own.extra_features));
    features = std::make_shared<const FeatureTable>(std::move(table));
    if (keeps_) features_ = features;
  }
  return with_data_name(panel_of_one(std::move(own), *features, options, train), options);
}

}  // namespace ml
