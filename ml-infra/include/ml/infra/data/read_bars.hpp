#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

namespace ml {

struct BarFile {
  Bars bars;                     // at least one
  BarColumns extra_features;     // as DataOptions asked for them, with a value for every bar
  BarColumns extra_columns;      // the same, and then the reader's own, such as kAdjustmentColumn
  bool volume_is_ticks = false;  // or else says nothing of how many units traded
  bool volume_is_base = false;   // it was converted from money or from lots
  std::int64_t dropped = 0;      // rows without prices, repeated rows, and bad rows if those may go
  std::vector<std::string> warnings;  // what was dropped, mended or assumed
};

// Reads bars from a file, a folder, a pattern or standard input, and works the format and the
// dialect out from the content (see docs/data.md). What could be read in two ways is refused.
// Errors in the data are kData, and name the file and the line.
Result<BarFile> read_bar_file(const std::filesystem::path& path, const DataOptions& options = {});

// The same, for the bars alone.
Result<Bars> read_bars(const std::filesystem::path& path, const DataOptions& options = {});

}  // namespace ml
