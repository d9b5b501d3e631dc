#pragma once

#include <functional>

#include "infra/data/tables/table.hpp"

namespace arrow {
class RecordBatch;
class Schema;
}  // namespace arrow

namespace ml::data {

// The batch is valid, and lasts until it returns. False ends the scan.
using BatchVisitor = std::function<bool(const arrow::RecordBatch&)>;

// Visits batches from the first, each time that it is called.
using BatchScan = std::function<Status(const BatchVisitor&)>;

// Arrow's batches as a table, wherever they come from. Only in a build with Arrow.
Table arrow_table(std::string name, std::string format, const arrow::Schema& schema,
                  BatchScan batches);

}  // namespace ml::data
