#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ml/infra/data/inspect.hpp>
#include <ml/infra/data/read_bars.hpp>

#include "infra/data/bytes/stream.hpp"
#include "infra/data/series/parse_rows.hpp"
#include "infra/data/tables/table.hpp"

namespace ml::data {

// All that the reader learns.
struct ReadReport {
  BarFile file;  // perhaps without bars
  Extent extent;
  std::vector<ReadingChoice> decisions;
  std::int64_t bad_rows = 0;
  std::string first_bad_row;  // its place, and why
  BarColumns unused_columns;
};

enum class UnusedColumns : std::uint8_t { kSkip, kRead };

// The chain of stages behind read_bar_file() and inspect(). `name` stands for all of the sources.
Result<ReadReport> read_sources(const std::vector<Source>& sources, const std::string& name,
                                const DataOptions& options, UnusedColumns unused,
                                Parallelism parallelism = {});

Result<ReadReport> read_tables(const std::vector<Table>& tables, const std::string& name,
                               const DataOptions& options);

Result<ReadReport> read_path(const std::filesystem::path& path, const DataOptions& options,
                             UnusedColumns unused);

// The bars of options.symbols or of every symbol, in one pass. More than `max_symbols` are an
// error.
Result<std::map<std::string, ReadReport>> read_symbols(
    const std::filesystem::path& path, const DataOptions& options,
    const std::function<void(const std::string&)>& on_warning, std::size_t max_symbols = SIZE_MAX);

// That the options are valid, and agree with one another.
Status check_options(const DataOptions& options);

}  // namespace ml::data
