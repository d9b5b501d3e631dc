#include "base/market/columns.hpp"

#include <algorithm>
#include <cmath>

#include <ml/base/market/detail/column_stream.hpp>

namespace ml {
namespace {

Status check_column(const BarColumns& extra, std::string_view key, const std::string& name) {
  if (name.empty()) return ok();
  const std::span<const double> values = values_of(extra, name);
  if (values.empty()) {
    return error(ErrorKind::kConfiguration, key, " names the column '", name,
                 "', but the bars came without it; give data that has it, or leave the key out");
  }
  if (std::ranges::all_of(values, [](double value) { return std::isnan(value); })) {
    return error(ErrorKind::kData, "the column '", name, "' holds no number; name another in ",
                 key);
  }
  return ok();
}

}  // namespace

Result<std::vector<MarketBar<double>>> make_columns(const Bars& bars, const BarColumns& extra,
                                                    const std::vector<Regime>& regimes,
                                                    const MarketOptions& options,
                                                    const MarketFit& fit) {
  ML_RETURN_IF_ERROR(check_column(extra, "costs.spread_column", options.costs.spread_column));
  ML_RETURN_IF_ERROR(check_column(extra, "carry.funding_column", options.carry.funding_column));
  ML_ASSIGN_OR_RETURN(ColumnStream stream, ColumnStream::create(options, fit));
  const QuoteColumns quotes(extra, options);
  std::vector<MarketBar<double>> columns(bars.size());
  for (std::size_t i = 0; i < bars.size(); ++i) {
    ML_ASSIGN_OR_RETURN(columns[i], stream.update(bars[i], quotes.at(i)));
    columns[i].regime = regimes[i];
  }
  return columns;
}

}  // namespace ml
