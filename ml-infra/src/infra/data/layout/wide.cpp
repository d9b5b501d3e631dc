#include "infra/data/layout/wide.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <absl/strings/ascii.h>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"

namespace ml::data {
namespace {

using BySymbol = std::map<std::string, SymbolColumns>;

// Tickers such as C, LOW and T are also names of columns, so here the values decide.
class WideTable {
 public:
  WideTable(const Table& table, const Sample& sample, const DataOptions& options, bool is_only_file)
      : table_(table), sample_(sample), options_(options), is_only_file_(is_only_file) {}

  Result<BySymbol> layout(const OnWarning& on_warning) {
    const bool has_quotes = names_quotes(table_.header) || !options_.columns.bid.empty();
    if (!table_.has_names || !options_.columns.close.empty() || has_quotes || !find_shared())
      return BySymbol();
    BySymbol symbols = by_qualified_names();
    if (symbols.size() < 2) {
      ML_ASSIGN_OR_RETURN(const bool is_one, holds_one_series());
      if (is_one) return BySymbol();
      ML_ASSIGN_OR_RETURN(symbols, by_column(on_warning));
    }
    return symbols.size() < 2 ? BySymbol() : symbols;
  }

 private:
  bool is_named(std::size_t column, Role role) const {
    return rank_of(plain_name(table_.header[column]), role).has_value();
  }

  bool is_shared(std::size_t column) const {
    return std::ranges::count(shared_.columns, column) > 0;
  }

  bool holds_text(std::size_t column) const {
    return !sample_.values(column).empty() && !sample_.mostly(column, is_number);
  }

  bool is_time(std::size_t column) const {
    if (!options_.columns.time.empty()) {
      return table_.header[column] == options_.columns.time ||
             std::to_string(column + 1) == options_.columns.time;
    }
    const bool is_no_ticker = is_named(column, Role::kTime) && table_.header[column].size() > 3;
    return is_no_ticker || sample_.mostly(column, is_date) ||
           ((column == 0 || is_named(column, Role::kTime)) &&
            sample_.mostly(column, looks_like_time));
  }

  // Says whether there is a time.
  bool find_shared() {
    std::set<std::string> extra(options_.extra_features.begin(), options_.extra_features.end());
    for (const ExtraColumn& column : options_.extra_columns) extra.insert(column.name);
    bool has_time = false;
    for (std::size_t at = 0; at < table_.header.size(); ++at) {
      const std::string& name = table_.header[at];
      if (!has_time && is_time(at)) {
        has_time = true;
        shared_.add(at, is_named(at, Role::kTime) || name == options_.columns.time ? name : "date");
      } else if (extra.contains(name) ||
                 (is_named(at, Role::kClock) && holds_clocks(sample_, at))) {
        shared_.add(at, name);
      }
    }
    extra_names_ = std::move(extra);
    return has_time;
  }

  BySymbol by_qualified_names() const {
    BySymbol symbols;
    for (std::size_t at = 0; at < table_.header.size(); ++at) {
      // A plain close beside them is the one that is meant, as it is beside bid_close and
      // ask_close.
      if (table_.header[at].size() > 1 && is_named(at, Role::kClose)) return {};
      const auto [plain, symbol] = split_name(table_.header[at]);
      if (symbol.empty() || is_shared(at)) continue;
      SymbolColumns& own = symbols.try_emplace(symbol, shared_).first->second;
      own.add(at, plain);
      if (rank_of(plain, Role::kClose)) own.close = at;
    }
    std::erase_if(symbols, [](const auto& own) { return own.second.close == 0; });
    if (symbols.contains("bid") && symbols.contains("ask")) return {};
    for (auto& [symbol, own] : symbols) {
      for (const std::string& name : extra_names_) {
        const auto found =
            std::ranges::find(table_.header, concat("('", name, "', '", symbol, "')"));
        if (found != table_.header.end()) own.add(found - table_.header.begin(), name);
      }
    }
    return symbols;
  }

  Result<bool> holds_one_series() const {
    std::string close;
    for (std::size_t at = 0; at < table_.header.size(); ++at) {
      const bool names_close = is_named(at, Role::kClose) || is_named(at, Role::kAdjustedClose) ||
                               !split_name(table_.header[at]).symbol.empty();
      const bool is_ticker = std::ranges::none_of(table_.header[at], absl::ascii_islower) &&
                             !plain_name(table_.header[at]).starts_with("close") &&
                             table_.header[at].size() <= 4 &&
                             plain_name(table_.header[at]) != "last";
      if ((is_named(at, Role::kSymbol) && holds_text(at)) || table_.symbol_column) return true;
      if (!names_close || is_ticker || holds_text(at) || is_pair_name(at) ||
          std::ranges::count(options_.symbols, table_.header[at]) > 0) {
        continue;
      }
      if (close.empty() || plain_name(table_.header[at]).find("close") != std::string::npos)
        close = table_.header[at];
    }
    if (has_ranges()) return true;
    if (close.empty() || !may_be_symbol(close)) return !close.empty();
    return fault(table_.name, ": the column ", excerpt(close),
                 " may be the close of one instrument, or one",
                 " symbol among the other columns; give it as data.columns.close, or list the "
                 "symbols with --symbols");
  }

  // Of the only file, if this column is not called a close, and several others have no known name.
  bool may_be_symbol(const std::string& close) const {
    int unknown = 0;
    for (std::size_t at = 0; at < table_.header.size(); ++at) {
      const std::string_view name = table_.header[at];
      unknown += holds_closes(at) && count_roles({&name, 1}) == 0 ? 1 : 0;
    }
    return is_only_file_ && unknown >= 2 && plain_name(close).find("close") == std::string::npos;
  }

  // Whether it could be a symbol's.
  bool holds_closes(std::size_t column) const {
    const std::string& name = table_.header[column];
    const bool is_index = name.empty() || name == "index" || name == "level_0" ||
                          name.starts_with("Unnamed") || name.starts_with("__index");
    return !is_index && !is_shared(column) && !holds_text(column);
  }

  // BRK.C and VOD.L have a dot, but no field.
  bool is_pair_name(std::size_t column) const {
    const QualifiedName parts = split_name(table_.header[column]);
    return !parts.symbol.empty() && parts.plain.size() == 1;
  }

  // Whether it reads as bars whose high and low hold their open and close.
  bool has_ranges() const {
    Findings unused;
    const Result<Layout> layout = find_layout(table_, options_, unused);
    if (!layout.ok() || !layout->roles[Role::kOpen]) return false;
    std::size_t possible = 0;
    for (std::size_t row = 0; row < sample_.size(); ++row) {
      const auto price = [&](int at) {
        return sample_.number(row, layout->prices[at]).value_or(NAN);
      };
      const auto [low, high] = std::minmax({price(0), price(3)});
      const bool is_bar = price(2) <= low && high <= price(1) && price(1) < 1.5 * price(2);
      possible += is_bar ? 1 : 0;
    }
    return (table_.header.size() <= 8 || !layout->is_guessed) &&
           10 * possible >= 9 * sample_.size();
  }

  Result<BySymbol> by_column(const OnWarning& on_warning) const {
    BySymbol symbols;
    for (std::size_t at = 0; at < table_.header.size(); ++at) {
      const std::string& name = table_.header[at];
      if (!is_shared(at) && holds_text(at))
        on_warning(concat(table_.name, ": the column ", excerpt(name),
                          " is left out, since it holds text"));
      if (!holds_closes(at)) continue;
      const auto [own, is_new] = symbols.try_emplace(name, shared_);
      if (!is_new) return fault(table_.name, ": several columns are named ", excerpt(name));
      own->second.add(at, "close");
      own->second.close = at;
    }
    return symbols;
  }

  const Table& table_;
  const Sample& sample_;
  const DataOptions& options_;
  bool is_only_file_;
  SymbolColumns shared_;
  std::set<std::string> extra_names_;
};

}  // namespace

Result<BySymbol> find_wide_layout(const Table& table, const DataOptions& options, bool is_only_file,
                                  const OnWarning& on_warning) {
  ML_ASSIGN_OR_RETURN(const Sample sample, Sample::of(table));
  return WideTable(table, sample, options, is_only_file).layout(on_warning);
}

}  // namespace ml::data
