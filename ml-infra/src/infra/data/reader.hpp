#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/infra/data/inspect.hpp>
#include <ml/infra/data/read_bars.hpp>

#include "infra/data/bytes/stream.hpp"
#include "infra/data/series/parallelism.hpp"
#include "infra/data/tables/table.hpp"

namespace ml::data {

// All that the reader learns.
struct Report {
  BarFile file;  // perhaps without bars
  Extent extent;
  std::vector<ReadingChoice> decisions;
  std::int64_t bad_rows = 0;
  std::string first_bad_row;  // its place, and why
  BarColumns unused_columns;
};

enum class Unused : std::uint8_t { kSkip, kRead };

// The chain of stages behind read_bar_file() and inspect(). `name` stands for all of the sources.
Result<Report> read_sources(const std::vector<Source>& sources, const std::string& name,
                            const DataOptions& options, Unused unused,
                            Parallelism parallelism = {});

Result<Report> read_tables(const std::vector<Table>& tables, const std::string& name,
                           const DataOptions& options);

Result<Report> read_path(const std::filesystem::path& path, const DataOptions& options,
                         Unused unused);

}  // namespace ml::data
