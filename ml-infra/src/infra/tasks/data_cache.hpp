#pragma once

#include <memory>
#include <optional>
#include <string>

#include <ml/base/market/features/features.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/data/read_table.hpp>

namespace ml {

// Asks for the column of spreads and then that of funding rates, where the market names them.
DataOptions with_account_columns(DataOptions data, const MarketOptions& market);

// The file's bars, with all that inspect() warns of in them, or the synthetic market's.
Result<BarFile> load_bars(const RunOptions& options);

// Where the reader has found what the volume counts, that takes the place of the option.
void settle_volume_unit(const BarFile& data, MarketOptions& market);

// An error of the data gets the data's name in front. Any other is returned as it is.
Status with_data_name(const Status& status, const RunOptions& options);
template <class T>
Result<T> with_data_name(Result<T> result, const RunOptions& options) {
  if (result.ok()) return result;
  return with_data_name(result.status(), options);
}

// The bars as a trained model is to see them.
Result<Market> market_with_fit(const MarketFit& fit, BarFile data, const RunOptions& options);

// Where a task gets its bars and their features, or its table. One that keeps them reads and
// computes them for its first task alone; the later ones must have the same options of data and
// session, and may be opened by several threads at once.
class DataCache {
 public:
  explicit DataCache(bool keeps = false) : keeps_(keeps) {}

  Result<BarFile> bars(const RunOptions& options);

  Result<NumberTable> table(const RunOptions& options);

  // Both are of what bars() gave.
  const std::string& sha256() const { return sha256_; }
  Result<std::shared_ptr<const FeatureTable>> features(const BarFile& data,
                                                       const SessionOptions& session);

 private:
  bool keeps_;
  std::optional<BarFile> bars_;
  std::optional<NumberTable> table_;
  std::string sha256_;
  std::shared_ptr<const FeatureTable> features_;
};

}  // namespace ml
