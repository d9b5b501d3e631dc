#pragma once

#include <cstdint>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/data/read_panel.hpp>

// The bars that a run's options name, read or made, and checked.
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

}  // namespace ml
