#include "infra/tasks/market_data.hpp"

#include <iterator>
#include <utility>

#include <ml/base/market/features/cross_section.hpp>
#include <ml/core/device/memory.hpp>
#include <ml/core/memory/estimate.hpp>

#include "infra/config/keys.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/series/quality.hpp"

namespace ml {
namespace {

Status check_no_portfolio_keys(const RunOptions& options) {
  constexpr std::array kKeys = {
      "instruments.file", "account.max_gross", "account.max_net", "sizing.portfolio_volatility",
      "sizing.weights",   "sizing.top_k",      "env.shrinkage"};
  for (const auto& [key, value] : changed_keys(options)) {
    if (!starts_with_any(key, kKeys)) continue;
    return error(ErrorKind::kConfiguration, key,
                 " is for a portfolio; give its symbols with --symbols");
  }
  return ok();
}

Result<PanelFile> read_one_instrument(const RunOptions& options) {
  ML_ASSIGN_OR_RETURN(
      BarFile file,
      read_bar_file(options.data_file, with_account_columns(options.data, options.market)));
  std::ranges::move(data::quality_warnings(file.bars, typical_interval_s(file.bars)),
                    std::back_inserter(file.warnings));
  PanelFile panel{.volume_is_ticks = file.volume_is_ticks,
                  .volume_is_base = file.volume_is_base,
                  .warnings = std::move(file.warnings)};
  panel.instruments.push_back(
      {"", std::move(file.bars), std::move(file.extra_features), std::move(file.extra_columns)});
  return panel;
}

Result<PanelFile> make_synthetic(const RunOptions& options) {
  const DataOptions& data = options.data;
  if (!data.symbol.empty()) {
    return error(ErrorKind::kConfiguration, "the symbol '", data.symbol,
                 "' needs a file that holds it; give one with --data");
  }
  if (!data.symbols.empty() && (data.symbols != std::vector<std::string>{kAllSymbols} ||
                                options.synthetic.instruments == 1)) {
    return error(ErrorKind::kConfiguration, "data.symbols needs a file that holds them; give one ",
                 "with --data, or make a synthetic panel with synthetic.instruments");
  }
  if (!data.extra_features.empty() || !data.trusted_features.empty() || !data.interval.empty()) {
    return error(ErrorKind::kConfiguration,
                 "data.extra_features, data.trusted_features and data.interval need a file; give "
                 "one with --data");
  }
  PanelFile panel;
  if (options.is_portfolio()) {
    ML_ASSIGN_OR_RETURN(panel.instruments, synthetic_panel(options.synthetic));
  } else {
    ML_ASSIGN_OR_RETURN(panel.instruments.emplace_back().bars, synthetic_bars(options.synthetic));
  }
  return panel;
}

Result<PanelFile> read_or_make(const RunOptions& options) {
  if (options.data_file.empty()) return make_synthetic(options);
  if (!options.is_portfolio()) return read_one_instrument(options);
  return read_panel(options.data_file, with_account_columns(options.data, options.market));
}

// A row that no symbol has may be a misspelling of one that has no row.
Status check_instruments(const RunOptions& options, MarketData& data) {
  std::vector<std::string> symbols(data.instruments.size());
  std::ranges::transform(data.instruments, symbols.begin(), &InstrumentBars::symbol);
  std::vector<std::string> unknown;
  if (options.market.instruments && std::ranges::count(options.data.symbols, kAllSymbols) > 0) {
    for (const auto& [symbol, row] : *options.market.instruments) {
      if (!std::ranges::binary_search(symbols, symbol)) unknown.push_back(symbol);
    }
  }
  const std::string remark =
      concat("instruments.file names symbols that the data lacks: ", data::excerpts(unknown));
  Status status = check_one_currency(symbols, options.market);
  if (unknown.empty()) return status;
  if (!status.ok()) return error(kind_of(status), message_of(status), ". Also, ", remark);
  data.warnings.push_back(remark);
  return ok();
}

}  // namespace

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

std::int64_t MarketData::count_bars() const {
  std::int64_t count = 0;
  for (const InstrumentBars& own : instruments) count += std::ssize(own.bars);
  return count;
}

Result<MarketData> load_bars(RunOptions& options) {
  if (!options.is_portfolio()) ML_RETURN_IF_ERROR(check_no_portfolio_keys(options));
  std::vector<std::string> warnings;
  ML_RETURN_IF_ERROR(load_instruments(options, warnings));
  ML_ASSIGN_OR_RETURN(PanelFile file, read_or_make(options));
  MarketData data{std::move(file)};
  std::ranges::move(warnings, std::back_inserter(data.warnings));
  ML_RETURN_IF_ERROR(check_instruments(options, data));
  if (data.instruments.size() > 1) {
    ML_ASSIGN_OR_RETURN(data.timeline, with_data_name(timeline_of(data.instruments), options));
  }
  return data;
}

int count_features(const MarketData& data, const MarketOptions& market) {
  return kMarketFeatures + (data.instruments.size() > 1 ? kPanelFeatures : 0) +
         static_cast<int>(data.instruments.front().extra_features.size() +
                          market.features.returns_over.size());
}

// One instrument's features stand thrice for a while: as they are, normalised, and as a regression
// reads them. Of a portfolio only a part ever stands twice.
Result<std::int64_t> check_room_for_features(const MarketData& data, const MarketOptions& market) {
  const std::int64_t row = kBytesOf<float> * observation_size_for(count_features(data, market));
  const std::int64_t bytes =
      data.count_bars() *
      (kBytesOf<MarketBar<double>> + (data.instruments.size() > 1 ? 2 * row : 3 * row));
  ML_RETURN_IF_ERROR(check_memory(c10::kCPU, bytes, kFeaturesPart, "the number of bars"));
  return bytes;
}

void settle_volume_unit(const PanelFile& data, MarketOptions& market) {
  if (data.volume_is_ticks) market.volume_unit = VolumeUnit::kTicks;
  if (data.volume_is_base) market.volume_unit = VolumeUnit::kBase;
}

Status with_data_name(const Status& status, const RunOptions& options) {
  if (kind_of(status) != ErrorKind::kData) return status;
  return with_context(status, options.data_file.empty() ? "synthetic.bars" : options.data_file);
}

}  // namespace ml
