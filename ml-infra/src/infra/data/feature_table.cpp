#include <ml/infra/data/feature_table.hpp>

#include <algorithm>
#include <array>
#include <charconv>

#include <ml/base/market/features/chosen_features.hpp>
#include <ml/base/market/features/cross_section.hpp>

#include "infra/text/csv.hpp"

namespace ml {
namespace {

Result<NamedFeatures> choose_features(FeatureTable table, const Bars& bars, std::string symbol,
                                      const FeatureOptions& chosen) {
  if (!chosen.returns_over.empty()) table = with_slow_returns(table, bars, chosen);
  const std::vector<std::string> names = feature_names(table.extra_names, chosen);
  ML_ASSIGN_OR_RETURN(const std::vector<int> excluded, excluded_features(names, chosen));
  NamedFeatures features{.symbol = std::move(symbol), .values = std::move(table.values)};
  std::vector<int> kept;
  for (int feature = 0; feature < table.width; ++feature) {
    if (std::ranges::count(excluded, feature) > 0) continue;
    kept.push_back(feature);
    features.names.push_back(names[feature]);
  }
  auto place = features.values.begin();
  for (std::int64_t bar = 0; bar < std::ssize(bars); ++bar) {
    features.times_ns.push_back(bars[bar].time_ns);
    for (const int feature : kept) *place++ = features.values[(bar * table.width) + feature];
  }
  features.values.erase(place, features.values.end());
  return features;
}

// An empty symbol has no column.
Status write_rows(std::span<const NamedFeatures> all, std::ostream& out) {
  std::string line = all.front().symbol.empty() ? "time" : "time,symbol";
  for (const std::string& name : all.front().names) line.append(",").append(text_cell(name));
  out << line << '\n';
  for (const auto& [symbol, names, times_ns, values] : all) {
    const std::string symbol_cell = symbol.empty() ? "" : ',' + text_cell(symbol);
    std::array<char, 32> digits{};
    for (std::size_t bar = 0; bar < times_ns.size() && out; ++bar) {
      line = format_time(times_ns[bar]) + symbol_cell;
      for (const float value : std::span(values).subspan(bar * names.size(), names.size())) {
        line += ',';
        line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
      }
      out << line << '\n';
    }
  }
  return out.flush() ? ok() : error(ErrorKind::kOther, "cannot write the features");
}

}  // namespace

Result<NamedFeatures> named_features(const BarFile& file, const SessionOptions& session,
                                     const FeatureOptions& chosen) {
  ML_ASSIGN_OR_RETURN(FeatureTable table,
                      compute_features(file.bars, session, file.extra_features));
  return choose_features(std::move(table), file.bars, "", chosen);
}

Result<std::vector<NamedFeatures>> named_features(const PanelFile& file,
                                                  const MarketOptions& options) {
  const std::vector<InstrumentBars>& all = file.instruments;
  ML_ASSIGN_OR_RETURN(const Bars timeline, timeline_of(all));
  ML_ASSIGN_OR_RETURN(
      std::vector<FeatureTable> tables,
      compute_features(all, timeline, options, all.size() > 1, common_interval_s(all)));
  std::vector<NamedFeatures> features(all.size());
  for (std::size_t at = 0; at < all.size(); ++at) {
    ML_ASSIGN_OR_RETURN(features[at], choose_features(std::move(tables[at]), all[at].bars,
                                                      all[at].symbol, options.features));
  }
  return features;
}

Status write_features(const BarFile& file, const SessionOptions& session, std::ostream& out,
                      const FeatureOptions& chosen) {
  ML_ASSIGN_OR_RETURN(const NamedFeatures features, named_features(file, session, chosen));
  return write_rows({&features, 1}, out);
}

Status write_features(const PanelFile& file, const MarketOptions& options, std::ostream& out) {
  ML_ASSIGN_OR_RETURN(const std::vector<NamedFeatures> features, named_features(file, options));
  return write_rows(features, out);
}

}  // namespace ml
