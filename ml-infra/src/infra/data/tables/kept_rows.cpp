#include "infra/data/tables/kept_rows.hpp"

#include <memory>

namespace ml::data {

void KeptRows::add(const Row& row) {
  rows_.push_back({row.number, static_cast<std::uint32_t>(row.cells.size()),
                   static_cast<std::uint32_t>(row.typed.size())});
  for (const std::string_view cell : row.cells) {
    text_ += cell;
    lengths_.push_back(cell.size());
  }
  for (const TypedCell& cell : row.typed) values_.push_back(cell.value());
}

void KeptRows::add(const Row& row, std::span<const std::size_t> columns) {
  const auto count = static_cast<std::uint32_t>(columns.size());
  rows_.push_back({row.number, count, row.typed.empty() ? 0 : count});
  for (const std::size_t column : columns) {
    const std::string_view cell = column < row.cells.size() ? row.cells[column] : "";
    text_ += cell;
    lengths_.push_back(cell.size());
    if (row.typed.empty()) continue;
    values_.push_back(column < row.typed.size() ? row.typed[column].value() : TypedValue());
  }
}

Table KeptRows::in_place_of(Table table) && {
  table.expected_rows = std::ssize(rows_);
  table.scan_blocks = nullptr;
  table.scan = [own = std::make_shared<const KeptRows>(std::move(*this))](const RowVisitor& visit) {
    own->scan(visit);
    return ok();
  };
  return table;
}

void KeptRows::scan(const RowVisitor& visit) const {
  std::string_view text = text_;
  auto length = lengths_.begin();
  auto value = values_.begin();
  std::vector<std::string_view> cells;
  std::vector<TypedCell> typed;
  for (const Shape& row : rows_) {
    cells.resize(row.cells);
    typed.resize(row.typed);
    for (std::string_view& cell : cells) {
      cell = text.substr(0, *length);
      text.remove_prefix(*length++);
    }
    for (TypedCell& cell : typed) cell.set(*value++);
    if (!visit({row.number, cells, typed})) return;
  }
}

}  // namespace ml::data
