#pragma once

#include <ml/base/status.hpp>

#include "infra/data/columns.hpp"
#include "infra/data/table.hpp"

namespace ml::data {

// Refuses a table whose times or numbers follow a convention that single cells cannot settle. This
// is a fault of the file and not of a row: dropping the rows that show it would misread the rest.
Status check_dialect(const Table& table, const Columns& columns);

}  // namespace ml::data
