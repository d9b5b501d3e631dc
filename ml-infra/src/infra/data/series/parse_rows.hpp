#pragma once

#include <span>

#include "infra/data/layout/conventions.hpp"
#include "infra/data/series/parallelism.hpp"
#include "infra/data/series/records.hpp"

namespace ml::data {

// The rows of one symbol, oldest first. Unreadable rows are counted and left out. Impossible ones
// are counted and stay. Records::extras are each layout's extra columns, and then its unused ones,
// in which what is unreadable is missing. Under OnBadRow::kError it may stop at the first bad row.
Result<Records> parse_rows(std::span<const Input> inputs, const Conventions& conventions,
                           const DataOptions& options, Parallelism parallelism, Findings& findings);

}  // namespace ml::data
