#include <ml/infra/data/feature_table.hpp>

#include <algorithm>
#include <array>
#include <charconv>

#include <ml/base/market/features/chosen_features.hpp>
#include <ml/base/market/features/cross_section.hpp>

#include "infra/text/csv.hpp"

namespace ml {
namespace {

// An empty `symbol` has no column.
Status write_rows(FeatureTable table, const Bars& bars, const std::string& symbol,
                  const FeatureOptions& chosen, bool with_header, std::ostream& out) {
  if (!chosen.returns_over.empty()) table = with_slow_returns(table, bars, chosen);
  const std::vector<std::string> names = feature_names(table.extra_names, chosen);
  ML_ASSIGN_OR_RETURN(const std::vector<int> excluded, excluded_features(names, chosen));
  std::vector<int> written;
  std::string line = symbol.empty() ? "time" : "time,symbol";
  for (int feature = 0; feature < table.width; ++feature) {
    if (std::ranges::count(excluded, feature) > 0) continue;
    written.push_back(feature);
    line.append(",").append(text_cell(names[feature]));
  }
  if (with_header) out << line << '\n';
  const std::string symbol_cell = symbol.empty() ? "" : ',' + text_cell(symbol);
  std::array<char, 32> digits{};
  for (std::int64_t bar = 0; bar < std::ssize(bars) && out; ++bar) {
    line = format_time(bars[bar].time_ns) + symbol_cell;
    for (const int feature : written) {
      const float value = table.row(bar)[feature];
      line += ',';
      line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    }
    out << line << '\n';
  }
  return out.flush() ? ok() : error(ErrorKind::kOther, "cannot write the features");
}

}  // namespace

Result<FeatureTable> features_of(const BarFile& file, const SessionOptions& session) {
  ML_ASSIGN_OR_RETURN(FeatureTable market, compute_features(file.bars, session));
  return with_extra_features(std::move(market), file.bars, file.extra_features);
}

Status write_features(const BarFile& file, const SessionOptions& session, std::ostream& out,
                      const FeatureOptions& chosen) {
  ML_ASSIGN_OR_RETURN(FeatureTable table, features_of(file, session));
  return write_rows(std::move(table), file.bars, "", chosen, /*with_header=*/true, out);
}

Status write_features(const PanelFile& file, const MarketOptions& options, std::ostream& out) {
  const std::vector<InstrumentBars>& all = file.instruments;
  ML_ASSIGN_OR_RETURN(const Bars timeline, timeline_of(all));
  ML_ASSIGN_OR_RETURN(
      std::vector<FeatureTable> tables,
      compute_features(all, timeline, options, all.size() > 1, common_interval_s(all)));
  for (std::size_t at = 0; at < all.size(); ++at) {
    ML_RETURN_IF_ERROR(write_rows(std::move(tables[at]), all[at].bars, all[at].symbol,
                                  options.features, at == 0, out));
  }
  return ok();
}

}  // namespace ml
