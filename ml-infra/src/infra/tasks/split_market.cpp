#include "infra/tasks/split_market.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <ml/infra/tasks/prepared_market.hpp>

#include "infra/tasks/kinds.hpp"

namespace ml {
namespace {

// What a full position is usually worth, as a multiple of equity.
double usual_full_position(std::span<const Bar> bars, const MarketOptions& market) {
  if (!market.sizing.target_volatility) return market.account.leverage;
  const double yearly = return_deviation(bars) * std::sqrt(periods_per_year(bars));
  return std::min(market.account.leverage, *market.sizing.target_volatility / yearly);
}

// What trades only in whole units cannot be ordered in fractions. But volumes are also rounded, so
// this is assumed only where it costs the position little.
bool trades_in_whole_units(const InstrumentBars& data, Span train, const MarketOptions& market) {
  const std::span<const double> adjustments = values_of(data.extra_columns, kAdjustmentColumn);
  const double small_price = 0.01 * market.account.equity *
                             usual_full_position(train.of(data.bars), market) /
                             market.instrument.multiplier;
  bool has_volume = false;
  for (std::int64_t index = train.begin; index < train.end; ++index) {
    const Bar& bar = data.bars[index];
    const auto is_whole = [](double volume) {
      return std::abs(volume - std::round(volume)) <= 1e-12 * volume;
    };
    const double traded = adjustments.empty() ? bar.volume : bar.volume * adjustments[index];
    if (bar.close > small_price || !(is_whole(bar.volume) || is_whole(traded))) return false;
    has_volume = has_volume || bar.volume > 0;
  }
  return has_volume && market.volume_unit == VolumeUnit::kContracts;
}

}  // namespace

Result<Spans> split_with_gap(const Bars& bars, const RunOptions& options, int min_gap) {
  SplitOptions split = options.split;
  split.gap = std::max(split.gap, min_gap);
  ML_ASSIGN_OR_RETURN(Spans spans, with_data_name(split_bars(bars, split), options));
  // A window that is longer than the span is refused when the market is made.
  const int warmup = warmup_bars(options.market.features);
  if (warmup < spans.train.end)
    spans.train.begin = std::max<std::int64_t>(spans.train.begin, warmup);
  return spans;
}

void settle_by_data(const MarketData& data, Span train, RunOptions& options) {
  settle_volume_unit(data, options.market);
  if (!options.market.instrument.lot && !options.data_file.empty() &&
      data.instruments.size() == 1 && !options.market.instruments &&
      trades_in_whole_units(data.instruments.front(), train, options.market)) {
    options.market.instrument.lot = 1;
  }
}

Result<PreparedMarket> prepare_market(RunOptions options) {
  DataCache cache;
  ML_ASSIGN_OR_RETURN(MarketData data, cache.bars(options));
  ML_ASSIGN_OR_RETURN(const Spans spans, split_with_gap(data.bars(), options, 0));
  settle_by_data(data, spans.train, options);
  ML_RETURN_IF_ERROR(check_room_for_features(data, options.market).status());
  std::vector<std::string> warnings = std::move(data.warnings);
  ML_ASSIGN_OR_RETURN(Panel panel, cache.fitted_panel(std::move(data), options, spans.train));
  make_data_path_absolute(options);
  return PreparedMarket{std::move(options), std::move(panel), spans, cache.sha256(),
                        std::move(warnings)};
}

}  // namespace ml
