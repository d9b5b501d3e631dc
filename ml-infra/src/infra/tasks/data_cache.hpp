#pragma once

#include <memory>
#include <optional>
#include <string>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/infra/data/read_table.hpp>

#include "infra/tasks/market_data.hpp"

namespace ml {

// The bars as a trained model is to see them.
Result<Panel> panel_with_fit(const MarketFit& fit, const InstrumentFits& fits, MarketData data,
                             const RunOptions& options);

// Where a task gets its bars and their features, or its table. One that keeps them reads and
// computes them for its first task alone; the later ones must have the same options of data and
// session, and may be opened by several threads at once.
class DataCache {
 public:
  explicit DataCache(bool keeps = false) : keeps_(keeps) {}

  // As load_bars().
  Result<MarketData> bars(RunOptions& options);

  Result<NumberTable> table(const RunOptions& options);

  // Both are of what bars() gave.
  const std::string& sha256() const { return sha256_; }
  Result<Panel> fitted_panel(MarketData data, const RunOptions& options, Span train);

 private:
  bool keeps_;
  std::optional<MarketData> bars_;
  std::shared_ptr<const InstrumentTable> instruments_;
  std::optional<NumberTable> table_;
  std::string sha256_;
  std::shared_ptr<const FeatureTable> features_;
};

}  // namespace ml
