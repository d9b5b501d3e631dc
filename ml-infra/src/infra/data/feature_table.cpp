#include <ml/infra/data/feature_table.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <ml/base/market/features/chosen_features.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/text/csv.hpp"

namespace ml {

Result<FeatureTable> features_of(const BarFile& file, const SessionOptions& session) {
  ML_ASSIGN_OR_RETURN(FeatureTable market, compute_features(file.bars, session));
  if (file.extra_features.empty()) return market;

  FeatureTable table{.width = market.width + static_cast<int>(file.extra_features.size())};
  for (const BarColumn& column : file.extra_features) table.extra_names.push_back(column.name);
  table.values.reserve(file.bars.size() * table.width);
  for (std::int64_t bar = 0; bar < std::ssize(file.bars); ++bar) {
    const std::span<const float> row = market.row(bar);
    table.values.insert(table.values.end(), row.begin(), row.end());
    for (const BarColumn& column : file.extra_features) {
      const double value = column.values.at(bar);
      if (std::abs(value) > std::numeric_limits<float>::max()) {
        return data::fault("the feature ", data::excerpt(column.name), " is ", value, " at ",
                           format_time(file.bars[bar].time_ns), ", too large for fp32; rescale it");
      }
      table.values.push_back(static_cast<float>(value));
    }
  }
  table.regimes = std::move(market.regimes);
  return table;
}

Status write_features(const BarFile& file, const SessionOptions& session, std::ostream& out,
                      const FeatureOptions& chosen) {
  ML_ASSIGN_OR_RETURN(FeatureTable table, features_of(file, session));
  if (!chosen.returns_over.empty()) table = with_slow_returns(table, file.bars, chosen);
  const std::vector<std::string> names = feature_names(table.extra_names, chosen);
  ML_ASSIGN_OR_RETURN(const std::vector<int> excluded, excluded_features(names, chosen));
  std::vector<int> written;
  std::string line = "time";
  for (int feature = 0; feature < table.width; ++feature) {
    if (std::ranges::count(excluded, feature) > 0) continue;
    written.push_back(feature);
    line.append(",").append(text_cell(names[feature]));
  }
  out << line << '\n';

  std::array<char, 32> digits{};
  for (std::int64_t bar = 0; bar < std::ssize(file.bars) && out; ++bar) {
    line = format_time(file.bars[bar].time_ns);
    for (const int feature : written) {
      const float value = table.row(bar)[feature];
      line += ',';
      line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    }
    out << line << '\n';
  }
  return out.flush() ? ok() : error(ErrorKind::kOther, "cannot write the features");
}

}  // namespace ml
