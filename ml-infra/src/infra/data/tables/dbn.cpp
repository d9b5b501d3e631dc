// Databento's binary encoding, versions 1 to 3, as a table of bars, of trades or of quotes.
#include <array>

#include "infra/data/cells/messages.hpp"
#include "infra/data/tables/dbn_symbols.hpp"
#include "infra/data/tables/table.hpp"

namespace ml::data {
namespace {

constexpr std::size_t kPreludeBytes = 8;
constexpr std::size_t kRecordHeaderBytes = 16;
constexpr std::size_t kBarBytes = 56;
constexpr std::size_t kTradeBytes = 48;
constexpr std::size_t kQuoteBytes = 80;  // with the first level of the book
constexpr std::size_t kActionAt = 28;
constexpr int kSymbolMapping = 0x16;

int type_of(std::string_view record) { return field_at<std::uint8_t>(record, 1); }
bool is_bar(int type) { return type >= 0x20 && type <= 0x24; }

// mbp-1, mbp-10 and tbbo, and the consolidated cmbp-1 and tcbbo.
bool is_book_event(int type) {
  return type == 0x01 || type == 0x0A || type == 0xC5 || type == 0xB1 || type == 0xC2;
}

// bbo and cbbo, each for a second and a minute. Their last trade is repeated until there is
// another.
bool is_sampled_quote(int type) {
  return type == 0xC3 || type == 0xC4 || type == 0xC0 || type == 0xC1;
}

bool is_consolidated(int type) { return type == 0xB1 || (type >= 0xC0 && type <= 0xC2); }
bool has_quote(int type) { return is_book_event(type) || is_sampled_quote(type); }
bool has_trade(int type) { return type == 0x00 || is_book_event(type); }

// 0 for a type that is not read.
std::size_t bytes_of(int type) {
  if (is_bar(type)) return kBarBytes;
  if (has_quote(type)) return kQuoteBytes;
  return has_trade(type) ? kTradeBytes : 0;
}

class RecordReader {
 public:
  static Result<RecordReader> open(const Source& source, const std::string& symbol) {
    RecordReader records;
    ML_ASSIGN_OR_RETURN(records.stream_, source.open());
    ML_ASSIGN_OR_RETURN(const std::string_view prelude, records.exactly(kPreludeBytes));
    records.version_ = field_at<std::uint8_t>(prelude, 3);
    if (records.version_ < 1 || records.version_ > 3) {
      return fault(source.name, ": this is DBN version ", records.version_,
                   ", and versions 1 to 3 are read; convert it to CSV");
    }
    const std::size_t size = kPreludeBytes + field_at<std::uint32_t>(prelude, 4);
    ML_ASSIGN_OR_RETURN(const std::string_view header, records.exactly(size));
    Result<DbnSymbols> symbols = DbnSymbols::read(header, symbol);
    if (!symbols.ok()) return with_context(symbols.status(), source.name);
    records.symbols_ = *std::move(symbols);
    records.stream_->skip(size);
    return records;
  }

  int version() const { return version_; }
  std::int64_t count() const { return count_; }
  const DbnSymbols& symbols() const { return symbols_; }

  // The next bar, trade or quote, which is long enough for its type. Empty at the end.
  Result<std::string_view> next() {
    while (true) {
      ML_ASSIGN_OR_RETURN(const std::string_view ahead, stream_->peek());
      if (ahead.empty()) return ahead;
      ++count_;
      const std::size_t size = 4 * std::size_t{field_at<std::uint8_t>(ahead, 0)};
      if (size < kRecordHeaderBytes) return too_short(size);
      ML_ASSIGN_OR_RETURN(const std::string_view record, exactly(size));
      stream_->skip(size);
      const int type = type_of(record);
      if (type == kSymbolMapping) symbols_.add_record(record);
      if (bytes_of(type) == 0) continue;
      if (size < bytes_of(type)) return too_short(size);
      return record;
    }
  }

 private:
  Result<std::string_view> exactly(std::size_t size) {
    ML_ASSIGN_OR_RETURN(const std::string_view bytes, stream_->peek(size));
    if (bytes.size() >= size) return bytes.substr(0, size);
    return fault(stream_->name(), ": the DBN file is cut short in ",
                 count_ == 0 ? "its metadata" : concat("record ", count_), "; fetch it again");
  }

  Status too_short(std::size_t size) const {
    return fault(stream_->name(), ": record ", count_, " is only ", size,
                 " bytes long, so the DBN file is damaged; fetch it again");
  }

  StreamPtr stream_;
  DbnSymbols symbols_;
  int version_ = 0;
  std::int64_t count_ = 0;
};

// A record's fields, in the order of header_of(). Only the symbol and the action are text.
class RecordRow {
 public:
  Row of(std::int64_t number, std::string_view record, const DbnSymbols& symbols) {
    const int type = type_of(record);
    const bool bar = is_bar(type);
    // Databento builds its bars on the time at which a trade was received, and so could be known.
    const auto time_ns = field_at<std::uint64_t>(record, bar ? 8 : 32);
    const auto instrument = field_at<std::uint32_t>(record, 4);
    const std::string_view symbol = symbols.find(instrument, time_ns);
    std::size_t count = 0;
    const auto add = [&](const TypedValue& value) { typed_[count++].set(value); };
    add(whole_number(time_ns));
    add(whole_number(field_at<std::uint16_t>(record, 2)));
    add(whole_number(instrument));
    cells_[count] = symbol;
    add(symbol.empty() ? whole_number(instrument) : TypedValue());
    const auto add_prices = [&](std::size_t first, std::size_t prices) {
      for (std::size_t at = 0; at < prices; ++at)
        add(field_at<std::int64_t>(record, first + (8 * at)));
    };
    const auto add_size = [&](std::size_t at) {
      add(whole_number(field_at<std::uint32_t>(record, at)));
    };
    if (bar) {
      add_prices(kRecordHeaderBytes, 4);
      add(whole_number(field_at<std::uint64_t>(record, 48)));
    } else if (has_trade(type)) {
      add_prices(kRecordHeaderBytes, 1);
      add_size(24);
    }
    if (has_quote(type)) {
      add_prices(kTradeBytes, 2);
      add_size(64);
      add_size(68);
    }
    if (is_consolidated(type)) add(whole_number(field_at<std::uint16_t>(record, 72)));
    if (is_book_event(type)) cells_[count++] = record.substr(kActionAt, 1);
    return {number, std::span(cells_).first(count), std::span(typed_).first(count)};
  }

 private:
  std::array<std::string_view, 12> cells_;
  std::array<TypedCell, 12> typed_;
};

std::vector<std::string> header_of(int type) {
  std::vector<std::string> names = {is_bar(type) ? "ts_event" : "ts_recv", "publisher_id",
                                    "instrument_id", "symbol"};
  if (is_bar(type)) names.insert(names.end(), {"open", "high", "low", "close", "volume"});
  if (has_trade(type)) names.insert(names.end(), {"price", "size"});
  if (has_quote(type))
    names.insert(names.end(), {"bid_px_00", "ask_px_00", "bid_sz_00", "ask_sz_00"});
  if (is_consolidated(type)) names.emplace_back("bid_pb_00");
  if (is_book_event(type)) names.emplace_back("action");
  return names;
}

Status scan(const Source& source, const std::string& symbol, int type, const RowVisitor& visit) {
  ML_ASSIGN_OR_RETURN(RecordReader records, RecordReader::open(source, symbol));
  RecordRow row;
  while (true) {
    ML_ASSIGN_OR_RETURN(const std::string_view record, records.next());
    if (record.empty()) return ok();
    if (type_of(record) != type) {
      return fault(source.name, ": record ", records.count(), " is of type ", type_of(record),
                   " and earlier ones of type ", type, "; give each schema a file of its own");
    }

    if (type == 0x00 && record[kActionAt] != 'T') continue;
    if (!visit(row.of(records.count(), record, records.symbols()))) return ok();
  }
}

}  // namespace

Result<Table> open_dbn(const Source& source, const std::string& symbol) {
  ML_ASSIGN_OR_RETURN(RecordReader records, RecordReader::open(source, symbol));
  ML_ASSIGN_OR_RETURN(const std::string_view first, records.next());
  if (first.empty() && records.count() > 0) {
    return not_bars(
        source.name, ": none of its ", counted(records.count(), "record"),
        " is a bar, a trade or a quote; use the schema ohlcv, trades, tbbo, bbo, mbp-1 or mbp-10");
  }
  const int type = first.empty() ? 0x20 : type_of(first);
  return Table{.name = source.name,
               .format = concat(source.wrapping, "DBN version ", records.version()),
               .header = header_of(type),
               .has_plain_numbers = true,
               .price_divisor = 1'000'000'000,
               .scan = [=](const RowVisitor& visit) { return scan(source, symbol, type, visit); }};
}

}  // namespace ml::data
