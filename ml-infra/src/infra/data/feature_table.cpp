#include <ml/infra/data/feature_table.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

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

Status write_features(const BarFile& file, const SessionOptions& session, std::ostream& out) {
  ML_ASSIGN_OR_RETURN(const FeatureTable table, features_of(file, session));
  std::string line = "time";
  for (const std::string_view name : feature_names()) line.append(",").append(name);
  for (const BarColumn& column : file.extra_features)
    line.append(",").append(text_cell(column.name));
  out << line << '\n';

  std::array<char, 32> digits{};
  for (std::int64_t bar = 0; bar < std::ssize(file.bars) && out; ++bar) {
    line = format_time(file.bars[bar].time_ns);
    for (const float value : table.row(bar)) {
      line += ',';
      line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    }
    out << line << '\n';
  }
  return out.flush() ? ok() : error(ErrorKind::kOther, "cannot write the features");
}

}  // namespace ml
