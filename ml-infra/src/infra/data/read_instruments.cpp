#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <ml/base/options.hpp>
#include <ml/infra/data/read_panel.hpp>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/names.hpp"
#include "infra/data/tables/table.hpp"

namespace ml::data {
namespace {

// They say which columns of the data to read and how, or they are the account's.
constexpr std::array kCommonKeys = {"carry.cash_rate", "costs.spread_column",
                                    "costs.spread_column_unit", "carry.funding_column",
                                    "carry.funding_hours"};

class InstrumentReader {
 public:
  explicit InstrumentReader(const Table& table) : table_(table) {
    declare_instrument_keys(keys_, scratch_);
  }

  Result<InstrumentTable> read(std::vector<std::string>& warnings) {
    ML_RETURN_IF_ERROR(take_header(table_.header));
    Status status;
    ML_RETURN_IF_ERROR(table_.scan([&](const Row& row) {
      status = add_row(row);
      return status.ok();
    }));
    ML_RETURN_IF_ERROR(status);

    if (!unused_.empty()) {
      warnings.push_back(concat(table_.name,
                                ": these columns are no keys under instrument, costs, ",
                                "carry or session, and are left out: ", excerpts(unused_)));
    }
    return std::move(rows_);
  }

 private:
  Status take_header(const std::vector<std::string>& names) {
    const auto is_symbol = [](const std::string& name) {
      return plain_name(name) == "symbol" || plain_name(name) == "ticker";
    };
    const auto symbol = std::ranges::find_if(names, is_symbol);
    if (symbol == names.end()) return fault(table_.name, ": there is no column 'symbol'");
    symbol_ = symbol - names.begin();
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (at == symbol_ || names[at].empty()) continue;
      const std::string key = absl::StrReplaceAll(absl::AsciiStrToLower(names[at]), {{" ", "_"}});
      ML_ASSIGN_OR_RETURN(auto* const option, option_named(key));
      if (option == nullptr) {
        unused_.push_back(names[at]);
      } else if (std::ranges::count(columns_, option, &KeyColumn::second) > 0) {
        return fault(table_.name, ": several columns stand for ", option->key());
      } else {
        columns_.emplace_back(at, option);
      }
    }
    return ok();
  }

  // A key, or its last part alone. Null for a name without a dot that is neither.
  Result<Option*> option_named(const std::string& name) {
    const auto ends_so = [&name](const Option& option) {
      return option.key().ends_with('.' + name);
    };
    const auto by_end = std::ranges::find_if(keys_, ends_so);
    if (by_end == keys_.end() && name.find('.') == std::string::npos) return nullptr;
    Result<Option*> option = keys_.find(by_end == keys_.end() ? name : by_end->key());
    ML_RETURN_IF_ERROR(with_context(option.status(), table_.name));
    if (std::ranges::count(kCommonKeys, (*option)->key()) == 0) return option;
    return error(ErrorKind::kConfiguration, table_.name, ": ", (*option)->key(),
                 " is the same for all instruments; give it with --set");
  }

  Status add_row(const Row& row) {
    const std::string place = table_.place(row.number);
    const std::string symbol(row[symbol_]);
    std::map<std::string, std::string> values;
    for (const auto& [column, option] : columns_) {
      // A spreadsheet's #N/A is a look-up that failed.
      if (is_missing(row[column]) && !row[column].starts_with('#')) continue;
      ML_RETURN_IF_ERROR(with_context(option->set(text_for(*option, row[column])), place));
      values[option->key()] = option->text();
    }
    if (symbol.empty()) return values.empty() ? ok() : fault(place, ": the row names no symbol");
    if (rows_.size() >= 10UL * kMaxInstruments)
      return fault(table_.name, ": it has more than ", rows_.size(), " rows");
    const auto [known, is_new] = rows_.emplace(symbol, values);
    if (is_new || known->second == values) return ok();
    return fault(place, ": ", excerpt(symbol), " has another row before, with other values");
  }

  // As a spreadsheet writes them: TRUE, 50.0 or 0,25, and 09:30:00.
  std::string text_for(const Option& option, std::string_view cell) const {
    std::string text(cell);
    if (option.kind() == OptionKind::kBool) absl::AsciiStrToLower(&text);
    if (option.kind() == OptionKind::kNumber && table_.has_semicolons &&
        text.find('.') == std::string::npos) {
      std::ranges::replace(text, ',', '.');
    }
    if (option.key().starts_with("session.") && std::ranges::count(text, ':') == 2 &&
        text.ends_with(":00")) {
      text.resize(text.size() - 3);
    }
    return text;
  }

  using KeyColumn = std::pair<std::size_t, Option*>;

  const Table& table_;
  MarketOptions scratch_;
  OptionSet keys_;
  std::size_t symbol_ = 0;
  std::vector<KeyColumn> columns_;
  std::vector<std::string> unused_;
  InstrumentTable rows_;
};

Result<InstrumentTable> read_instrument_table(const std::filesystem::path& path,
                                              std::vector<std::string>& warnings) {
  ML_ASSIGN_OR_RETURN(const std::vector<Source> sources, find_sources(path, {}));
  if (sources.size() > 1) return fault(path.string(), ": give one file or sheet, not several");
  ML_ASSIGN_OR_RETURN(const Table table, open_table(sources.front(), {}, RowsOf::kSymbols));
  return InstrumentReader(table).read(warnings);
}

}  // namespace
}  // namespace ml::data

ml::Result<std::shared_ptr<const ml::InstrumentTable>> ml::read_instruments(
    const std::filesystem::path& path, std::vector<std::string>& warnings) {
  Result<InstrumentTable> table = data::read_instrument_table(path, warnings);
  if (table.ok()) return std::make_shared<const InstrumentTable>(*std::move(table));
  return error(ErrorKind::kConfiguration, "instruments.file: ", message_of(table.status()));
}
