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
  WideTable(const Table& table, const Sample& sample, const DataOptions& options)
      : table_(table), sample_(sample), options_(options) {}

  Result<BySymbol> layout() {
    if (!table_.has_names || !options_.columns.close.empty() || !find_shared()) return BySymbol();
    BySymbol symbols = by_qualified_names();
    if (symbols.size() < 2 && !holds_one_series()) {
      ML_ASSIGN_OR_RETURN(symbols, by_column());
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
    return sample_.mostly(column, is_date) || ((column == 0 || is_named(column, Role::kTime)) &&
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

  bool holds_one_series() const {
    for (std::size_t at = 0; at < table_.header.size(); ++at) {
      const bool names_close = is_named(at, Role::kClose) || is_named(at, Role::kAdjustedClose) ||
                               !split_name(table_.header[at]).symbol.empty();
      const bool is_ticker = std::ranges::none_of(table_.header[at], absl::ascii_islower) &&
                             !plain_name(table_.header[at]).starts_with("close") &&
                             table_.header[at].size() <= 4 &&
                             plain_name(table_.header[at]) != "last";
      if ((names_close && !is_ticker && !holds_text(at) && !is_pair_name(at)) ||
          (is_named(at, Role::kSymbol) && holds_text(at)) || table_.symbol_column) {
        return true;
      }
    }
    return has_ranges();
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

  Result<BySymbol> by_column() const {
    BySymbol symbols;
    for (std::size_t at = 0; at < table_.header.size(); ++at) {
      const std::string& name = table_.header[at];
      const bool is_index =
          name.empty() || name.starts_with("Unnamed") || name.starts_with("__index");
      if (is_index || is_shared(at) || holds_text(at)) continue;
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
  SymbolColumns shared_;
  std::set<std::string> extra_names_;
};

}  // namespace

Result<BySymbol> find_wide_layout(const Table& table, const DataOptions& options) {
  ML_ASSIGN_OR_RETURN(const Sample sample, Sample::of(table));
  return WideTable(table, sample, options).layout();
}

}  // namespace ml::data
