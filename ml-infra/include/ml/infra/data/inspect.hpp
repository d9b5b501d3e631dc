#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/market/market_modes.hpp>
#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

namespace ml {

// The bars as the file has them: with the impossible ones, and before any adjustment.
struct Extent {
  std::int64_t bars = 0;  // if 0, the other fields mean nothing
  std::int64_t first_ns = 0;
  std::int64_t last_ns = 0;
  double first_close = 0;
  double last_close = 0;
};

// Of one instrument of a portfolio.
struct SymbolCoverage {
  std::string symbol;
  std::int64_t bars = 0;
  std::int64_t first_ns = 0;
  std::int64_t last_ns = 0;
  double share = 0;  // of the portfolio's times from its first to its last, at which it has a bar
  double longest_gap_s = 0;  // from one bar to the next
};

struct Inspection {
  std::string path;
  Extent extent;
  double interval_s = 0;  // this and the next are 0 for fewer than two good bars
  double periods_per_year = 0;
  std::int64_t dropped = 0;   // what data.on_bad_row=drop leaves out
  std::int64_t bad_rows = 0;  // those of them that are an error without it
  std::vector<ReadingChoice> decisions;
  std::vector<std::string> warnings;
  std::optional<MarketModes> modes;
  // With data.symbols. The extent and the modes are then those of their index.
  std::vector<SymbolCoverage> instruments;
};

struct InspectOptions {
  bool modes = false;  // also test for several regimes
};

// Reads as read_bar_file() does, but reports bad rows instead of stopping at them, and also looks
// for what is possible but suspicious.
Result<Inspection> inspect(const std::filesystem::path& path, const DataOptions& options = {},
                           InspectOptions more = {});

std::string to_text(const Inspection& inspection);
std::string to_json(const Inspection& inspection);

}  // namespace ml
