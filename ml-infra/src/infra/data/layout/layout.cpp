// Joins the roles that were given to those that were found, and works out what follows from them.
#include "infra/data/layout/layout.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

constexpr std::size_t kNone = kNowhere;  // a role that the options turn off

// By its exact name, else by a name that differs in case or punctuation, else by its number.
Result<std::size_t> find_column(const Table& table, const std::string& name) {
  Columns exact;
  Columns near;
  for (std::size_t at = 0; at < table.header.size(); ++at) {
    if (table.header[at] == name) exact.push_back(at);
    if (plain_name(table.header[at]) == plain_name(name)) near.push_back(at);
  }
  const Columns& found = exact.empty() ? near : exact;
  if (found.size() == 1) return found[0];
  if (found.size() > 1) {
    return fault(table.name, ": several columns are named ", excerpt(name),
                 "; give one by its number, ", found[0] + 1, " or ", found[1] + 1);
  }
  std::size_t number = 0;
  if (absl::SimpleAtoi(name, &number) && number - 1 < table.header.size()) return number - 1;
  return fault(table.name, ": there is no column ", excerpt(name), " among ",
               excerpts(table.header));
}

Result<Roles> given_roles(const Table& table, const ColumnOptions& options) {
  const auto names = std::to_array<std::pair<Role, const std::string*>>(
      {{Role::kTime, &options.time},
       {Role::kClock, &options.clock},
       {Role::kOpen, &options.open},
       {Role::kHigh, &options.high},
       {Role::kLow, &options.low},
       {Role::kClose, &options.close},
       {Role::kVolume, &options.volume},
       {Role::kAdjustedClose, &options.adjusted_close},
       {Role::kSymbol, &options.symbol},
       {Role::kContract, &options.contract},
       {Role::kSplit, &options.split},
       {Role::kBid, &options.bid},
       {Role::kAsk, &options.ask},
       {Role::kBidSize, &options.bid_size},
       {Role::kAskSize, &options.ask_size}});
  Roles roles;
  for (const auto& [role, name] : names) {
    if (name->empty()) continue;
    ML_ASSIGN_OR_RETURN(roles[role],
                        *name == "none" ? Result<std::size_t>(kNone) : find_column(table, *name));
  }
  return roles;
}

void apply_given(Roles& found, const Roles& given) {
  for (int index = 0; index < kRoles; ++index) {
    const auto role = static_cast<Role>(index);
    const Column chosen = given[role];
    const Column own = found[role];
    if (chosen) found[role] = *chosen == kNone ? Column() : chosen;
    if (!chosen && own && given.uses(*own)) found[role] = std::nullopt;
  }
}

bool is_quantity(std::string_view cell) {
  return parse_quantity(cell, '.') || parse_quantity(cell, ',');
}

Columns unused_columns(const Table& table, const Sample& sample, const Layout& layout) {
  Columns unused;
  for (std::size_t at = 0; at < table.header.size(); ++at) {
    const bool is_used = layout.roles.uses(at) || std::ranges::count(layout.extra, at) > 0;
    if (!is_used && sample.mostly(at, is_quantity)) unused.push_back(at);
  }
  return unused;
}

Status missing_column(const Table& table, const Sample& sample, const Layout& layout, Role role,
                      std::string_view or_else = "") {
  const std::string advice = concat("; give it with data.columns.", name_of(role), or_else);
  const std::string message =
      table.has_names ? concat(table.name, ": there is no ", name_of(role), " column among ",
                               excerpts(table.header), advice)
                      : concat(table.name, ": there is no header, and the values do not show which",
                               " column is the ", name_of(role), advice, ", by its number");
  // A table with times and numbers may hold bars under other names, so it is not skipped in a
  // folder.
  const bool has_numbers = sample.size() > 1 && !unused_columns(table, sample, layout).empty();
  const bool may_be_bars = layout.roles[Role::kTime] && (has_numbers || !table.has_names);
  return may_be_bars || layout.roles[Role::kOpen] ? fault(message) : not_bars(message);
}

Status resolve_prices(const Table& table, const Sample& sample, Layout& layout) {
  Roles& roles = layout.roles;
  const bool close_only = !roles[Role::kOpen] && !roles[Role::kHigh] && !roles[Role::kLow];
  if (close_only && !roles[Role::kClose]) {
    roles[Role::kClose] = std::exchange(roles[Role::kAdjustedClose], std::nullopt);
  }
  const Column close = roles[Role::kClose];
  const Column time = roles[Role::kTime];
  if (!close) return missing_column(table, sample, layout, Role::kClose);
  if (!time) return missing_column(table, sample, layout, Role::kTime);
  layout.time = *time;
  layout.prices.fill(*close);
  for (std::size_t at = 0; at < kPriceRoles.size() && !close_only; ++at) {
    const Column column = roles[kPriceRoles[at]];
    if (!column)
      return missing_column(
          table, sample, layout, kPriceRoles[at],
          ", or set the others to none; for a table of several symbols give --symbols");
    layout.prices[at] = *column;
  }
  return ok();
}

// A sampled feed repeats its last trade, and has no column of actions.
bool holds_only_quotes(const Sample& sample, const Roles& roles, RowKind kind) {
  if (kind == RowKind::kQuotes || kind == RowKind::kBars) return kind == RowKind::kQuotes;
  if (!roles[Role::kBid] || !roles[Role::kAsk] || roles[Role::kOpen]) return false;
  const Column close = roles[Role::kClose] ? roles[Role::kClose] : roles[Role::kAdjustedClose];
  if (!close || (roles[Role::kPublisher] && !roles[Role::kAction])) return true;
  const auto is_zero = [](std::string_view cell) { return parse_number(cell, '.') == 0; };
  return kind == RowKind::kAuto && !roles[Role::kSize] &&
         std::ranges::all_of(sample.values(*close), is_zero);
}

Status resolve_quotes(const Table& table, const Sample& sample, Layout& layout,
                      Findings& findings) {
  Roles kept;
  for (const Role role :
       {Role::kTime, Role::kClock, Role::kSymbol, Role::kContract, Role::kPublisher, Role::kBid,
        Role::kAsk, Role::kBidSize, Role::kAskSize}) {
    kept[role] = layout.roles[role];
  }
  const Column time = kept[Role::kTime];
  const Column bid = kept[Role::kBid];
  const Column ask = kept[Role::kAsk];
  if (!bid || !ask) return missing_column(table, sample, layout, bid ? Role::kAsk : Role::kBid);
  if (!time) return missing_column(table, sample, layout, Role::kTime);
  layout.roles = kept;
  layout.time = *time;
  layout.prices = {*bid, *bid, *ask, *ask};
  layout.has_quotes = true;
  findings.decide("rows", "quotes");
  return ok();
}

Status resolve_row_kind(const Table& table, RowKind kind, Layout& layout, Findings& findings) {
  Roles& roles = layout.roles;
  const bool close_only = !roles[Role::kOpen];
  const bool has_sizes = close_only && roles[Role::kSize] && !roles[Role::kVolume];
  const bool like_trades = has_sizes && plain_name(table.header[layout.prices[0]]) != "close";
  layout.has_trades = kind == RowKind::kTrades || (kind == RowKind::kAuto && like_trades);
  if (layout.has_trades && !close_only) {
    return fault(table.name, ": the rows have an open, so they are not trades (data.rows)");
  }
  if (has_sizes && (like_trades || layout.has_trades)) roles[Role::kVolume] = roles[Role::kSize];
  // Only in a feed of book events is the action more than a side.
  if (!layout.has_trades || !roles[Role::kPublisher]) roles[Role::kAction] = std::nullopt;
  if (close_only && !layout.has_trades) {
    findings.warn("there is no open, high or low, so the close stands for all three");
  }
  layout.has_quotes = layout.has_trades && roles[Role::kBid] && roles[Role::kAsk];
  if (!layout.has_quotes)
    roles[Role::kBid] = roles[Role::kAsk] = roles[Role::kBidSize] = roles[Role::kAskSize] =
        Column();
  findings.decide("rows", concat(layout.has_trades ? "trades" : "bars",
                                 layout.has_quotes ? " and quotes" : ""));
  return ok();
}

Rolls rolls_of(const Table& table, const Sample& sample, const Roles& roles) {
  const Column contract = roles[Role::kContract];
  const Column symbol = roles[Role::kSymbol];
  if (!contract || plain_name(table.header[*contract]) != "instrumentid") return Rolls::kAlways;
  if (!symbol) return Rolls::kIfRare;
  const auto spans_contracts = [](std::string_view name) {
    return is_continuous_symbol(name) || name.ends_with(".FUT") || name.ends_with(".OPT");
  };
  if (std::ranges::any_of(sample.values(*symbol), spans_contracts)) return Rolls::kAlways;
  return roles[Role::kPublisher] ? Rolls::kNever : Rolls::kIfRare;
}

// Written as a number, a time of day loses its leading zeros: the widest shows what it counts.
std::size_t clock_digits(const Sample& sample, Column column) {
  if (!column) return 0;
  std::size_t widest = 0;
  for (const std::string_view cell : sample.values(*column)) {
    if (is_digits(cell)) widest = std::max(widest, cell.size());
  }
  constexpr std::size_t kWithMilliseconds = 9;
  return widest > 6 ? kWithMilliseconds : widest + widest % 2;
}

// Whole prices are in units of 1e-9 in a feed that counts so, or where they are beyond any
// currency.
double guess_divisor(const Table& table, const Sample& sample, const Layout& layout) {
  if (table.price_divisor > 0) return static_cast<double>(table.price_divisor);
  std::size_t max_digits = 0;
  for (const std::size_t column : layout.price_columns()) {
    for (std::string_view cell : sample.values(column)) {
      take_prefix(cell, "-");
      if (!is_digits(cell)) return 1;
      max_digits = std::max(max_digits, cell.size());
    }
  }
  const std::string time = plain_name(table.header[layout.time]);
  const bool is_feed = time == "tsevent" || time == "tsrecv" || layout.roles[Role::kPublisher];
  return max_digits >= (is_feed ? 8U : 12U) ? 1e9 : 1;
}

void describe(const Table& table, const Layout& layout, Findings& findings) {
  const auto name = [&](std::size_t column) {
    return table.has_names ? excerpt(table.header[column]) : table.header[column];
  };
  std::vector<std::string> parts;
  for (int index = 0; index < kRoles; ++index) {
    const auto role = static_cast<Role>(index);
    if (const Column at = layout.roles[role])
      parts.push_back(concat(name_of(role), " ", name(*at)));
  }
  findings.decide("columns", absl::StrJoin(parts, ", "));
  parts.clear();
  for (const std::size_t column : layout.unused) parts.push_back(table.header[column]);
  if (!parts.empty()) findings.decide("unused", excerpts(parts));
  if (layout.price_divisor != 1 && table.price_divisor == 0) {
    findings.decide("prices", concat("divided by ", layout.price_divisor));
  }
}

// But for further times, and for the row numbers that pandas and R leave without a name.
Columns number_columns(const Table& table, const Sample& sample, const Roles& roles,
                       Findings& findings) {
  Columns numbers;
  std::vector<std::string> others;
  for (std::size_t at = 0; at < table.header.size(); ++at) {
    if (roles.uses(at)) continue;
    const std::string& name = table.header[at];
    const bool is_index = at == 0 && (name.empty() || name.starts_with("Unnamed"));
    const bool is_time =
        rank_of(plain_name(name), Role::kTime) && sample.mostly(at, looks_like_time);
    if (!is_index && !is_time && sample.mostly(at, is_quantity)) {
      numbers.push_back(at);
    } else {
      others.push_back(name);
    }
  }
  if (!others.empty()) findings.warn("these columns are left out: ", excerpts(others));
  return numbers;
}

Result<Layout> find_roles(const Table& table, const Sample& sample, const Roles& given,
                          const std::string& symbol, Findings& findings) {
  const std::vector<std::string_view> names(table.header.begin(), table.header.end());
  const int known = count_roles(names);
  const bool has_quotes =
      (given[Role::kBid] && given[Role::kBid] != kNone) || names_quotes(table.header);
  Layout layout{.is_guessed = !table.has_names || known == 0 || (known == 1 && names.size() == 2)};
  layout.is_guessed = layout.is_guessed && !has_quotes;
  if (!layout.is_guessed || known > 0) {
    ML_ASSIGN_OR_RETURN(layout.roles, roles_by_name(table, sample, given, symbol, findings));
    layout.is_guessed = layout.is_guessed && !layout.roles[Role::kClose];
  }
  if (layout.is_guessed) {
    layout.roles = roles_by_content(table, sample, findings);
    layout.is_guessed = !given[Role::kClose];
  }
  if (layout.is_guessed && table.has_names) {
    findings.warn("the prices have no known names, so their order and values say which is which");
  }
  if (!layout.roles[Role::kSymbol] && !layout.roles.are_of_one_symbol)
    layout.roles[Role::kSymbol] = table.symbol_column;
  apply_given(layout.roles, given);
  layout.has_foreign_names = std::ranges::any_of(table.header, is_foreign, plain_name);
  return layout;
}

}  // namespace

DataOptions options_beside(const DataOptions& bars) {
  const bool orders_dates =
      bars.time_format == TimeFormat::kDayFirst || bars.time_format == TimeFormat::kMonthFirst;
  return {.time_format = orders_dates ? bars.time_format : TimeFormat::kAuto,
          .timezone = bars.timezone,
          .limits = bars.limits,
          .encoding = bars.encoding};
}

Result<Layout> find_layout(const Table& table, const DataOptions& options, Findings& findings) {
  ML_ASSIGN_OR_RETURN(const Sample sample, Sample::of(table));
  ML_ASSIGN_OR_RETURN(const Roles given, given_roles(table, options.columns));
  ML_ASSIGN_OR_RETURN(Layout layout, find_roles(table, sample, given, options.symbol, findings));
  // One row without named prices is a note on a download, whatever numbers it has.
  if (sample.size() == 1 && layout.is_guessed && table.has_names && !table.has_lines) {
    return not_bars(table.name, ": it holds no rows of bars");
  }
  if (holds_only_quotes(sample, layout.roles, options.rows)) {
    ML_RETURN_IF_ERROR(resolve_quotes(table, sample, layout, findings));
  } else {
    ML_RETURN_IF_ERROR(resolve_prices(table, sample, layout));
    ML_RETURN_IF_ERROR(resolve_row_kind(table, options.rows, layout, findings));
    choose_volume(table, sample, given[Role::kVolume].has_value(), layout, findings);
  }
  if (!given[Role::kContract]) layout.rolls = rolls_of(table, sample, layout.roles);
  layout.has_local_midnights = holds_local_midnights(table, sample, layout.time);
  warn_of_times(table, sample, layout, options, findings);
  layout.clock_digits = clock_digits(sample, layout.roles[Role::kClock]);
  layout.price_divisor = options.price_divisor.value_or(guess_divisor(table, sample, layout));
  if (layout.price_divisor != 1 && !options.price_divisor && table.price_divisor == 0) {
    findings.warn("the prices are large whole numbers, and are taken to be in units of 1e-9; if",
                  " they are not, set data.price_divisor");
  }

  std::vector<std::string> extra = options.extra_features;
  for (const ExtraColumn& column : options.extra_columns) extra.push_back(column.name);
  for (const std::string& name : extra) {
    ML_ASSIGN_OR_RETURN(layout.extra.emplace_back(), find_column(table, name));
  }

  layout.unused = unused_columns(table, sample, layout);
  describe(table, layout, findings);
  return layout;
}

Result<Layout> find_table_layout(const Table& table, const DataOptions& options,
                                 Findings& findings) {
  ML_ASSIGN_OR_RETURN(const Sample sample, Sample::of(table));
  ML_ASSIGN_OR_RETURN(Roles given, given_roles(table, options.columns));
  for (int role = static_cast<int>(Role::kOpen); role < kRoles; ++role) {
    given[static_cast<Role>(role)] = kNone;
  }
  Layout layout;
  Findings of_prices;
  ML_ASSIGN_OR_RETURN(layout.roles, table.has_names
                                        ? roles_by_name(table, sample, given, "", findings)
                                        : roles_by_content(table, sample, of_prices));
  apply_given(layout.roles, given);
  const Column time = layout.roles[Role::kTime];
  if (!time) return missing_column(table, sample, layout, Role::kTime);
  layout.time = *time;
  layout.clock_digits = clock_digits(sample, layout.roles[Role::kClock]);

  for (const std::string& name : options.extra_features) {
    ML_ASSIGN_OR_RETURN(layout.extra.emplace_back(), find_column(table, name));
  }
  if (layout.extra.empty()) layout.extra = number_columns(table, sample, layout.roles, findings);
  if (layout.extra.empty()) return not_bars(table.name, ": no column but the time holds numbers");
  layout.prices.fill(layout.extra.front());
  layout.has_foreign_names = std::ranges::any_of(table.header, is_foreign, plain_name);
  return layout;
}

bool may_hold_bars(const Table& table, const DataOptions& options) {
  Findings ignored;
  if (!table.has_names) return find_layout(table, options, ignored).ok();
  if (names_quotes(table.header)) return true;
  const Result<Sample> sample = Sample::of(table);
  if (!sample.ok()) return true;
  const Result<Roles> roles = roles_by_name(table, *sample, {}, options.symbol, ignored);
  return !roles.ok() || (*roles)[Role::kClose] || (*roles)[Role::kAdjustedClose];
}

Status symbol_choice_error(std::string_view name, const std::string& wanted,
                           const std::vector<std::string>& symbols) {
  return fault(name, ": the file holds ",
               wanted.empty() ? "several symbols" : concat("no symbol ", excerpt(wanted)),
               "; set data.symbol (--symbol) to one of ", excerpts(symbols),
               wanted.empty() ? ", or take them as a portfolio with --symbols all" : "");
}

}  // namespace ml::data
