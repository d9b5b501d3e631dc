#pragma once

#include <memory>
#include <optional>
#include <string>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/data/read_panel.hpp>
#include <ml/infra/data/read_table.hpp>

namespace ml {

// Asks for the column of spreads and then that of funding rates, where the market names them.
DataOptions with_account_columns(DataOptions data, const MarketOptions& market);

// What a run trades: a portfolio, or one instrument without a symbol.
struct MarketData : PanelFile {
  Bars timeline;  // of several instruments

  const Bars& bars() const { return instruments.size() == 1 ? instruments.front().bars : timeline; }
  std::int64_t count_bars() const;
};

// The file's bars, with all that inspect() warns of in them, or the synthetic market's. It also
// reads instruments.file into `options`.
Result<MarketData> load_bars(RunOptions& options);

// Where the reader has found what the volume counts, that takes the place of the option.
void settle_volume_unit(const PanelFile& data, MarketOptions& market);

// How many a model gets that learns from these bars.
int count_features(const MarketData& data, const MarketOptions& market);

inline constexpr const char* kFeaturesPart = "the features";  // of a memory estimate

// What the features of these bars take of the host's memory, or an error if that is not free.
Result<std::int64_t> check_room_for_features(const MarketData& data, const MarketOptions& market);

// An error of the data gets the data's name in front. Any other is returned as it is.
Status with_data_name(const Status& status, const RunOptions& options);
template <class T>
Result<T> with_data_name(Result<T> result, const RunOptions& options) {
  if (result.ok()) return result;
  return with_data_name(result.status(), options);
}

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
