#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "infra/data/layout/layout.hpp"

namespace ml::data {

// The columns of a wide table that make one symbol's own table, and their names in that.
struct SymbolColumns {
  Columns columns;
  std::vector<std::string> names;
  std::size_t close = 0;  // a row in which this is empty is none of the symbol's

  void add(std::size_t column, std::string name) {
    columns.push_back(column);
    names.push_back(std::move(name));
  }
};

using OnWarning = std::function<void(const std::string&)>;

// For a table whose symbols stand side by side: under names such as ('Close', 'SPY'), or each as
// one column of closes. Empty for any other table. The symbols share its times and extra columns.
Result<std::map<std::string, SymbolColumns>> find_wide_layout(const Table& table,
                                                              const DataOptions& options,
                                                              bool is_only_file,
                                                              const OnWarning& on_warning);

}  // namespace ml::data
