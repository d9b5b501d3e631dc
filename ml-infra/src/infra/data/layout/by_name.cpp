// Roles from the names in a header.
#include <set>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/layout/layout.hpp"

namespace ml::data {
namespace {

class Header {
 public:
  Header(const Table& table, const Sample& sample) : table_(&table), sample_(&sample) {
    for (const std::string& name : table.header) names_.push_back(plain_name(name));
  }

  // Where only names such as ('Close', 'SPY') give a close, keeps those of one symbol. Says if so.
  Result<bool> keep_symbol(const std::string& wanted) {
    const bool has_quotes = names_quotes(table_->header) && wanted != "bid" && wanted != "ask";
    if (has_quotes || !all_of(Role::kClose).empty()) return false;
    std::vector<QualifiedName> split;
    std::set<std::string> symbols;
    for (const std::string& name : table_->header) {
      const QualifiedName& parts = split.emplace_back(split_name(name));
      if (!parts.symbol.empty() && rank_of(parts.plain, Role::kClose)) symbols.insert(parts.symbol);
    }
    if (symbols.empty()) return false;
    // One qualifier may be no symbol at all, as in bid_close, so a column of symbols comes first.
    const bool has_own_column = symbols.size() == 1 && !all_of(Role::kSymbol).empty();
    const std::string chosen = wanted.empty() || has_own_column ? *symbols.begin() : wanted;
    if (!symbols.contains(chosen) || (wanted.empty() && symbols.size() > 1)) {
      return symbol_choice_error(table_->name, wanted, {symbols.begin(), symbols.end()});
    }
    for (std::size_t at = 0; at < split.size(); ++at) {
      if (split[at].symbol == chosen) names_[at] = split[at].plain;
    }
    return !has_own_column;
  }

  // The best named first. A column of dates is no price, whatever it is called.
  Columns all_of(Role role) const {
    Columns found;
    for (std::size_t at = 0; at < names_.size(); ++at) {
      if (!rank_of(names_[at], role)) continue;
      if (role != Role::kClose || !sample_->mostly(at, is_date)) found.push_back(at);
    }
    std::ranges::stable_sort(found, {}, [&](std::size_t at) { return rank_of(names_[at], role); });
    return found;
  }

  // The first, unless another has its name and other values.
  Result<Column> best_of(const Columns& found, Role role) const {
    if (found.empty()) return Column();
    for (const std::size_t other : found) {
      if (names_[other] != names_[found[0]] || sample_->same(found[0], other)) continue;
      if (role > Role::kSplit) return Column();
      return fault(table_->name, ": several columns are named ", excerpt(table_->header[found[0]]),
                   "; choose one with data.columns.", name_of(role), "=", found[0] + 1, " or ",
                   other + 1);
    }
    return Column(found[0]);
  }

  // By a name such as "Volume BTC", among the columns that have no role.
  Column find_volume(Role kind, const Roles& roles) const {
    for (std::size_t at = 0; at < names_.size(); ++at) {
      if (!roles.uses(at) && kind_of_volume(table_->header[at]) == kind) return at;
    }
    return std::nullopt;
  }

 private:
  const Table* table_;
  const Sample* sample_;
  std::vector<std::string> names_;
};

bool times_differ(const Sample& sample, std::size_t column, std::size_t other) {
  TimeReader reader({});
  const Result<std::int64_t> first = reader.read(sample.cell(0, column));
  const Result<std::int64_t> second = reader.read(sample.cell(0, other));
  return first.ok() && second.ok() && *first != *second;
}

// Other large numbers, such as a market's value, go up and down.
bool holds_epochs_in_order(const Sample& sample, std::size_t column) {
  std::vector<std::int64_t> times;
  for (const std::string_view cell : sample.values(column)) {
    const std::optional<std::int64_t> time_ns = parse_epoch(cell);
    if (!time_ns) return false;
    times.push_back(*time_ns);
  }
  return times.size() > 2 && times.front() != times.back() &&
         (std::ranges::is_sorted(times) || std::ranges::is_sorted(times, std::greater()));
}

// pandas leaves its index without a name, or under that of something else.
Column find_unnamed_time(const Table& table, const Sample& sample, const Roles& roles) {
  for (std::size_t at = 0; at < table.header.size(); ++at) {
    const bool is_index = at == 0 || plain_name(table.header[at]).starts_with("index");
    if (!sample.mostly(at, is_index ? looks_like_time : is_date)) continue;
    return may_be_serial_number(table, sample, at) ? Column() : at;
  }
  for (std::size_t at = 0; at < table.header.size(); ++at) {
    if (!roles.uses(at) && holds_epochs_in_order(sample, at)) return at;
  }
  return std::nullopt;
}

Status find_time(const Table& table, const Sample& sample, const Header& header, Roles& roles,
                 Findings& findings) {
  const Columns named = header.all_of(Role::kTime);
  Columns times = named;
  std::erase_if(times, [&](std::size_t at) { return !sample.mostly(at, looks_like_time); });
  if (named.empty()) {
    if (const Column found = find_unnamed_time(table, sample, roles)) times.push_back(*found);
  }

  for (const std::size_t clock : header.all_of(Role::kClock)) {
    if (!holds_clocks(sample, clock)) continue;
    for (const std::size_t date : named) {
      if (date == clock || !holds_bare_dates(sample, date)) continue;
      roles[Role::kTime] = date;
      roles[Role::kClock] = clock;
      return ok();
    }
  }

  // A column that is named but unreadable gives the better error, at its first row.
  ML_ASSIGN_OR_RETURN(roles[Role::kTime],
                      header.best_of(times.empty() ? named : times, Role::kTime));
  for (const std::size_t other : times) {
    if (!times_differ(sample, times[0], other)) continue;
    findings.warn("times are taken from ", excerpt(table.header[times[0]]), ", and those in ",
                  excerpt(table.header[other]), " differ");
  }
  return ok();
}

}  // namespace

Result<Roles> roles_by_name(const Table& table, const Sample& sample, const Roles& settled,
                            const std::string& symbol, Findings& findings) {
  Header header(table, sample);
  Roles roles;
  ML_ASSIGN_OR_RETURN(roles.are_of_one_symbol,
                      settled[Role::kClose] ? Result<bool>(false) : header.keep_symbol(symbol));
  for (int index = static_cast<int>(Role::kOpen); index < kRoles; ++index) {
    const auto role = static_cast<Role>(index);
    if (settled[role]) continue;
    ML_ASSIGN_OR_RETURN(roles[role], header.best_of(header.all_of(role), role));
  }
  if (roles.are_of_one_symbol) roles[Role::kSymbol] = roles[Role::kContract] = std::nullopt;
  if (!settled[Role::kTime]) ML_RETURN_IF_ERROR(find_time(table, sample, header, roles, findings));

  Column& quote = roles[Role::kQuoteVolume];
  for (const Role kind : {Role::kVolume, Role::kQuoteVolume, Role::kLots}) {
    if (!roles[kind]) roles[kind] = header.find_volume(kind, roles);
  }
  if (!quote) quote = header.find_volume(Role::kVolume, roles);  // that of a pair's other asset
  // Beside a bar's volume, an amount is the same in the other unit, and either may be the base.
  if (!quote && roles[Role::kVolume] && roles[Role::kOpen]) quote = roles[Role::kSize];
  // A volume that the user chose is not swapped with another.
  if (settled[Role::kVolume]) quote = std::nullopt;
  return roles;
}

}  // namespace ml::data
