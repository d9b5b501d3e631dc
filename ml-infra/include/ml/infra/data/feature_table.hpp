#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/features/features.hpp>
#include <ml/infra/data/read_bars.hpp>
#include <ml/infra/data/read_panel.hpp>

namespace ml {

// One instrument's features before they are normalised, without those that are excluded.
struct NamedFeatures {
  std::string symbol;
  std::vector<std::string> names;
  std::vector<std::int64_t> times_ns;
  std::vector<float> values;  // [times, names]
};

Result<NamedFeatures> named_features(const BarFile& file, const SessionOptions& session,
                                     const FeatureOptions& chosen = {});
Result<std::vector<NamedFeatures>> named_features(const PanelFile& file,
                                                  const MarketOptions& options);

// The same as CSV: a header, and for each bar its time and its features before they are normalised.
Status write_features(const BarFile& file, const SessionOptions& session, std::ostream& out,
                      const FeatureOptions& chosen = {});

// The same for a portfolio, with a column of symbols, one instrument after another.
Status write_features(const PanelFile& file, const MarketOptions& options, std::ostream& out);

}  // namespace ml
