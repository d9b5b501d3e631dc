#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

namespace ml {

struct NumberTable {
  std::vector<std::int64_t> times_ns;  // strictly rising
  BarColumns columns;                  // at least one, with a finite value for every time
  double interval_s = 0;               // the median time between rows
  std::vector<std::string> warnings;
};

// Reads a time column and the named columns, or without names all that hold numbers. Containers,
// dialects and times are those of read_bar_file().
Result<NumberTable> read_table(const std::filesystem::path& path, const DataOptions& options = {},
                               const std::vector<std::string>& columns = {});

// Whether the file has a header that names no close. False for standard input, which can be read
// only once, and for what cannot be read at all.
bool is_plain_table(const std::filesystem::path& path, const DataOptions& options = {});

}  // namespace ml
