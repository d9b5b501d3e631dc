#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "infra/data/cells/names.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/layout/findings.hpp"
#include "infra/data/layout/sample.hpp"
#include "infra/data/tables/table.hpp"

namespace ml::data {

using Column = std::optional<std::size_t>;
using Columns = std::vector<std::size_t>;

inline constexpr std::array kPriceRoles = {Role::kOpen, Role::kHigh, Role::kLow, Role::kClose};

// The column of each role, where there is one.
class Roles {
 public:
  Column& operator[](Role role) { return columns_[static_cast<int>(role)]; }
  Column operator[](Role role) const { return columns_[static_cast<int>(role)]; }
  bool uses(std::size_t column) const { return std::ranges::count(columns_, column) > 0; }

  bool are_of_one_symbol = false;  // out of a table that has columns for each

 private:
  std::array<Column, kRoles> columns_;
};

// What a change in the column of contracts is.
enum class Rolls : std::uint8_t {
  kAlways,
  kNever,   // a feed's id for one share or one contract, which may be new each day
  kIfRare,  // an id of which nothing else is known
};

// Which column of a table holds what, and what its rows are.
struct Layout {
  Roles roles;
  std::size_t time = 0;
  std::array<std::size_t, 4> prices{};  // open, high, low, close; all one if there is only a close
  std::vector<std::size_t> extra;       // DataOptions' extra features, then its extra columns
  std::vector<std::size_t> unused;      // that hold numbers

  bool has_trades = false;
  bool has_quotes =
      false;  // beside trades, or alone; then `prices` are the bid twice and the ask twice
  Role volume_from = Role::kVolume;  // or kQuoteVolume, kTickVolume or kLots, in its place
  Rolls rolls = Rolls::kAlways;
  bool has_local_midnights = false;  // as its times
  bool has_foreign_names = false;
  bool is_guessed = false;       // from the values, for lack of names
  std::size_t clock_digits = 0;  // see TimeReader
  double price_divisor = 1;

  // With those of the quotes beside trades.
  Columns price_columns() const {
    Columns all(prices.begin(), prices.end());
    for (const Column side : {roles[Role::kBid], roles[Role::kAsk]}) {
      if (side) all.push_back(*side);
    }
    return all;
  }

  bool has_bars() const { return !has_trades && !has_quotes; }
  bool has_only_quotes() const { return has_quotes && !has_trades; }
};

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

inline Result<std::int64_t> read_time(const Row& row, const Layout& layout, TimeReader& times) {
  const Column column = layout.roles[Role::kClock];
  const auto clock = column ? std::optional(row[*column]) : std::nullopt;
  const TypedCell* cell = row.typed_at(layout.time);
  return cell != nullptr ? times.read(*cell, clock) : times.read(row[layout.time], clock);
}

// For a file that goes with bars: what of their options holds whatever its columns are.
DataOptions options_beside(const DataOptions& bars);

Result<Layout> find_layout(const Table& table, const DataOptions& options, Findings& findings);

// Of a plain table: its time, and as `extra` the options' extra features, or else all its numbers.
Result<Layout> find_table_layout(const Table& table, const DataOptions& options,
                                 Findings& findings);

// One for all inputs, since a file of one day says too little about its dates. It reads only as far
// as it must. An error is of the data as a whole: dropping the rows that show it would misread the
// rest.
Result<Conventions> find_conventions(std::span<const Input> inputs, const DataOptions& options,
                                     Findings& findings);

// Whether the header names a close, or a bid and an ask. Without a header, whether the values look
// like prices.
bool may_hold_bars(const Table& table, const DataOptions& options);

// The two ways to the roles. Each leaves empty what it cannot tell. Where the options have settled
// a role, it is in `settled`, and its names may repeat.
Result<Roles> roles_by_name(const Table& table, const Sample& sample, const Roles& settled,
                            const std::string& symbol, Findings& findings);
Roles roles_by_content(const Table& table, const Sample& sample, Findings& findings);

// Chooses the column that stands for the volume. With kDownVolume it is the sum of the two.
void choose_volume(const Table& table, const Sample& sample, bool is_given, Layout& layout,
                   Findings& findings);

// Where the header says more about the times than their column does.
void warn_of_times(const Table& table, const Sample& sample, const Layout& layout,
                   const DataOptions& options, Findings& findings);

// Whether the times are at midnight in a zone that the file names.
bool holds_local_midnights(const Table& table, const Sample& sample, std::size_t column);

bool follows_price(const Sample& sample, std::size_t column, std::size_t close);

// A time that is not one number.
bool is_date(std::string_view cell);

// Whether a column that passes for epochs is far from the dates in a later one, as ids would be.
bool may_be_serial_number(const Table& table, const Sample& sample, std::size_t column);

// Whether a column holds times of day, and whether it holds dates without one.
bool holds_clocks(const Sample& sample, std::size_t column);
bool holds_bare_dates(const Sample& sample, std::size_t column);

// The error for a choice among `symbols` that is missing or wrong.
Status symbol_choice_error(std::string_view name, const std::string& wanted,
                           const std::vector<std::string>& symbols);

}  // namespace ml::data
