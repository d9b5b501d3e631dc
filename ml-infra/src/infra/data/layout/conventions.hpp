#pragma once

#include <span>

#include "infra/data/layout/layout.hpp"

namespace ml::data {

// A table, and what is where in it.
struct Input {
  Table table;
  Layout layout;
};

// What no single cell can settle.
struct Conventions {
  TimeFormat time_format = TimeFormat::kAuto;
  char decimal = '.';
};

// One for all inputs, since a file of one day says too little about its dates. It reads only as far
// as it must. An error is of the data as a whole: dropping the rows that show it would misread the
// rest.
Result<Conventions> find_conventions(std::span<const Input> inputs, const DataOptions& options,
                                     Findings& findings);

}  // namespace ml::data
