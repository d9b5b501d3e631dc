#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <ml/base/market/bars.hpp>
#include <ml/base/options.hpp>
#include <ml/base/status.hpp>

namespace ml {

enum class OnBadRow : std::uint8_t { kError, kDrop };

// A further column of numbers to read.
struct ExtraColumn {
  std::string name;
  bool adds_up = false;  // a longer bar takes the sum of its parts, and not the last of them
};

struct DataOptions {
  std::string symbol;  // needed where the file holds several
  OnBadRow on_bad_row = OnBadRow::kError;
  std::vector<ExtraColumn> extra_columns;  // has no key: what needs a column adds it
};

void declare(OptionSet& set, DataOptions& options);

struct BarFile {
  Bars bars;                 // at least one
  BarColumns extra_columns;  // as DataOptions asked for them
  std::int64_t dropped = 0;  // rows without prices, repeated rows, and bad rows if those may go
  std::vector<std::string> warnings;  // what was dropped, mended or assumed
};

// Reads a CSV file of bars, working its dialect out from the content (see docs/data.md). What
// could be read in two ways is refused. Errors are kData, and name the file and the line.
Result<BarFile> read_bar_file(const std::filesystem::path& file, const DataOptions& options = {});

// The same, for the bars alone.
Result<Bars> read_bars(const std::filesystem::path& file, const DataOptions& options = {});

}  // namespace ml
