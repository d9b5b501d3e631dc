#include "infra/data/dialect.hpp"

#include <algorithm>

#include "infra/data/cells.hpp"
#include "infra/data/text.hpp"

namespace ml::data {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// 01/02/2024 or 2-1-08
bool has_year_last(std::string_view cell) {
  const std::size_t mark = cell.find_first_not_of("0123456789");
  return (mark == 1 || mark == 2) && cell.find_first_of("-/.") == mark &&
         cell.find(cell[mark], mark + 1) != kNowhere;
}

// 2024013109 or 202401310930, which are also epochs.
bool is_calendar_in_digits(std::string_view cell) {
  if (!is_digits(cell) || (cell.size() != 10 && cell.size() != 12)) return false;
  std::string padded(cell);
  padded.resize(14, '0');
  return parse_time(concat(padded.substr(0, 8), "T", padded.substr(8))).has_value();
}

// 26,58 or 1,383.94 or 1 383 or 1.383.940
bool has_local_marks(std::string_view cell) {
  return !parse_number(cell) && std::ranges::any_of(cell, is_digit) &&
         cell.find_first_not_of("0123456789-.,' ") == kNowhere &&
         (cell.find_first_of(",' ") != kNowhere || std::ranges::count(cell, '.') > 1);
}

// 100.923
bool may_group_with_point(std::string_view cell) {
  return cell.size() >= 5 && cell.size() <= 7 && cell[cell.size() - 4] == '.' && cell[0] != '0';
}

// 10,90M or -1,04%
bool has_decimal_comma(std::string_view cell) {
  const std::size_t comma = cell.find(',');
  if (comma == kNowhere || comma == 0 || !is_digit(cell[comma - 1])) return false;
  const std::string_view rest = cell.substr(comma + 1);
  const auto decimals = std::ranges::find_if_not(rest, is_digit) - rest.begin();
  return decimals > 0 && decimals != 3;
}

Status check_times(const Table& table, const Columns& columns) {
  const Row* calendar = nullptr;
  bool epochs = false;
  for (const Row& row : table.rows) {
    const std::string_view cell = row[columns.time];
    if (has_year_last(cell)) {
      return table.error_at(row.line, "the date ", excerpt(cell),
                            " does not start with a four-digit year; write dates as YYYY-MM-DD, "
                            "so that day and month cannot be confused");
    }
    if (epochs || !is_digits(cell)) continue;
    epochs = !is_calendar_in_digits(cell);
    if (calendar == nullptr) calendar = &row;
  }
  if (epochs || calendar == nullptr) return ok();
  return table.error_at(calendar->line, "the time ", excerpt((*calendar)[columns.time]),
                        " could be an epoch or a date and hour; write times as YYYY-MM-DD HH:MM");
}

Status check_numbers(const Table& table, const Columns& columns) {
  constexpr std::string_view kAdvice = "; write numbers with a decimal point and no grouping";
  std::vector<std::size_t> numeric(columns.prices.begin(), columns.prices.end());
  if (columns.volume) numeric.push_back(*columns.volume);
  for (const Row& row : table.rows) {
    for (const std::size_t column : numeric) {
      if (has_local_marks(row[column])) {
        return table.error_at(row.line, "the number ", excerpt(row[column]),
                              " has a decimal comma or a thousands separator", kAdvice);
      }
    }
    if (!may_group_with_point(row[columns.close()])) continue;
    if (const auto other = std::ranges::find_if(row.cells, has_decimal_comma);
        other != row.cells.end()) {
      return table.error_at(row.line, "the point in ", excerpt(row[columns.close()]),
                            " may mark thousands, since ", excerpt(*other), " has a decimal comma",
                            kAdvice);
    }
  }
  return ok();
}

}  // namespace

Status check_dialect(const Table& table, const Columns& columns) {
  ML_RETURN_IF_ERROR(check_times(table, columns));
  return check_numbers(table, columns);
}

}  // namespace ml::data
