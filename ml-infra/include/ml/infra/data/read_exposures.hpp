#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

namespace ml {

inline constexpr const char* kExposureColumn = "exposure";

struct ExposureSeries {
  std::string name;                    // its symbol, or else its column
  std::vector<std::int64_t> times_ns;  // strictly rising
  std::vector<double> values;          // NaN for an empty cell
};

struct ExposureFile {
  std::vector<ExposureSeries> series;  // one, unless they have symbols
  bool has_symbols = false;
  std::vector<std::string> warnings;
};

// Reads a table with a time, an exposure and perhaps a symbol in each row, or with a time and a
// column for each symbol. An empty `column` stands for the one named "exposure", or the only one.
// Containers, dialects and times are those of read_bar_file(). Of the `bars` options it takes the
// time zone, the order of day and month, the encoding and the limits.
Result<ExposureFile> read_exposures(const std::filesystem::path& path, const DataOptions& bars = {},
                                    const std::string& column = "");

}  // namespace ml
