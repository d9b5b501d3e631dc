#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/market/signal/linear.hpp>
#include <ml/infra/data/read_table.hpp>

#include "infra/tasks/market_data.hpp"

namespace ml {

// The bars as a trained model is to see them.
Result<Panel> panel_with_fit(const MarketFit& fit, const InstrumentFits& fits, MarketData data,
                             const RunOptions& options);

// A regression that the first thread to ask for it fits.
class SharedRegression {
 public:
  const LinearModel& get(const std::function<LinearModel()>& fit) {
    std::call_once(once_, [&] { model_ = fit(); });
    return model_;
  }

 private:
  std::once_flag once_;
  LinearModel model_;
};

// Those of one training span.
struct Regressions {
  SharedRegression screening;
  SharedRegression baseline;
};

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

  // Tasks share them where the span and all options of the market but the reward's are the same.
  std::shared_ptr<Regressions> regressions(const MarketOptions& market, Span train);

 private:
  bool keeps_;
  std::optional<MarketData> bars_;
  std::shared_ptr<const InstrumentTable> instruments_;
  std::optional<NumberTable> table_;
  std::string sha256_;
  std::shared_ptr<const FeatureTable> features_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Regressions>> regressions_;
};

}  // namespace ml
