#pragma once

#include <cstdint>

#include "infra/data/layout/conventions.hpp"
#include "infra/data/series/parsed.hpp"

namespace ml::data {

// All that it takes to read any row of one input.
struct RowRules {
  const Input* input = nullptr;
  std::int64_t index = 0;  // of the input
  char decimal = '.';
  const DataOptions* options = nullptr;

  bool has_symbols() const {
    return input->layout.roles[Role::kSymbol] || input->layout.roles[Role::kContract];
  }

  // Where there are symbols, the user may first have to hear that one must be chosen.
  bool stop_at(const Parsed& parsed) const {
    return parsed.findings.bad.count > 0 && options->on_bad_row == OnBadRow::kError &&
           !has_symbols();
  }
};

// Adds the rows that `scan` visits to `parsed`.
Status parse_block(const RowScan& scan, const RowRules& rules, Parsed& parsed);

}  // namespace ml::data
