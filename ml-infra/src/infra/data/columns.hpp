#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/status.hpp>

#include "infra/data/table.hpp"

namespace ml::data {

// Which column of a table holds what.
struct Columns {
  std::size_t time = 0;
  std::optional<std::size_t> clock;  // the time of day, where `time` is only the date
  std::array<std::size_t, 4>
      prices{};  // open, high, low, close; all one where there is only a close
  std::optional<std::size_t> volume;
  std::optional<std::size_t> other_volume;  // perhaps the same trades in the quote currency
  std::optional<std::size_t> symbol;
  std::vector<std::size_t> extra;

  std::size_t close() const { return prices.back(); }
};

// How many of the roles of a column (time, open, volume...) these cells name.
int count_known_names(const Row& row);

Result<Columns> find_columns(const Table& table, std::vector<std::string>& warnings);

}  // namespace ml::data
