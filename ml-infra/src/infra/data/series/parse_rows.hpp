#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <thread>

#include <absl/time/time.h>

#include "infra/data/layout/layout.hpp"
#include "infra/data/series/records.hpp"

namespace ml::data {

// How the work of parsing is shared out. The result does not depend on it.
struct Parallelism {
  // One thread reads the file and joins the blocks, and it keeps no more than eight busy.
  std::size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  std::size_t block_bytes = 2U << 20U;
};

// The rows of one symbol, oldest first. Unreadable rows are counted and left out. Impossible ones
// are counted and stay. Records::extras are each layout's extra columns, and then its unused ones,
// in which what is unreadable is missing. Under OnBadRow::kError it may stop at the first bad row.
Result<Records> parse_rows(std::span<const Input> inputs, const Conventions& conventions,
                           absl::TimeZone zone, const DataOptions& options, Parallelism parallelism,
                           Findings& findings);

}  // namespace ml::data
