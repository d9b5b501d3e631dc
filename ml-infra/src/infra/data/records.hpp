#pragma once

#include <string>
#include <vector>

#include <ml/infra/data/read_bars.hpp>

#include "infra/data/columns.hpp"
#include "infra/data/table.hpp"

namespace ml::data {

// Turns rows into checked bars, oldest first, and adds to the warnings.
Result<BarFile> to_bars(const Table& table, const Columns& columns, OnBadRow on_bad_row,
                        std::vector<std::string> warnings);

}  // namespace ml::data
