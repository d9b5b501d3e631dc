#pragma once

#include <string>
#include <vector>

#include <ml/base/market/replay/replay.hpp>
#include <ml/infra/data/data_options.hpp>

namespace ml {

// Each is a file, a folder or a pattern. declare() describes each field.
struct ReplayOptions {
  std::string quotes;
  std::string trades;
  std::string symbol;
  std::string timezone;
  std::string time_column;
};

void declare(OptionSet& set, ReplayOptions& options);

// Streams the files once, for the bars of these spans. `bars` are the options with which those
// were read. The quotes share their symbol, time zone, order of dates, encoding, limits and rule
// for bad rows, and take the columns of the bid and the ask from them.
Result<QuoteReplay> replay_quotes(const ReplayOptions& files, const std::vector<PanelSpan>& spans,
                                  const DataOptions& bars = {});

}  // namespace ml
