#pragma once

#include <span>
#include <string>
#include <vector>

#include <ml/infra/data/data_options.hpp>

#include "infra/data/bytes/stream.hpp"

namespace ml::data {

// The visible sheets of an xlsx workbook (ECMA-376), or the one that the options name, from the
// files in its archive. Each is CSV with a line for each row, and with its dates written out.
Result<std::vector<Source>> sheets_of(const std::string& name, std::span<const Source> parts,
                                      const DataOptions& options);

}  // namespace ml::data
