#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <ml/base/market/data/instruments.hpp>
#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

namespace ml {

// The value of data.symbols that stands for every symbol.
inline constexpr const char* kAllSymbols = "all";

struct PanelFile {
  std::vector<InstrumentBars> instruments;  // in the order of their symbols; each has a bar
  bool volume_is_ticks = false;             // as in BarFile
  bool volume_is_base = false;
  std::int64_t dropped = 0;
  std::int64_t bad_rows = 0;  // those of them that are an error without data.on_bad_row=drop
  std::vector<ReadingChoice> decisions;  // for the first instrument
  std::vector<std::string> warnings;
};

// Reads the bars of options.symbols, or of every symbol if that is empty, each as read_bar_file()
// would. They may be in a long table with a column of symbols, in files or partitions that are
// named by their symbols, under a header of two levels, or in a wide table with a column of closes
// for each.
Result<PanelFile> read_panel(const std::filesystem::path& path, const DataOptions& options = {});

// A table with a column `symbol`, and any keys under instrument, costs, carry and session as other
// columns. An empty cell leaves the common value. It adds a warning for columns that are no keys.
Result<std::shared_ptr<const InstrumentTable>> read_instruments(const std::filesystem::path& path,
                                                                std::vector<std::string>& warnings);

}  // namespace ml
