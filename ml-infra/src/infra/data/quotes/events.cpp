#include "infra/data/quotes/events.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/detail/zone.hpp>

#include "infra/data/series/row_numbers.hpp"

namespace ml::data {
namespace {

constexpr int kNoInstrument = -1;

// Finds a row's instrument by its symbol, or else by its contract.
class SymbolIndex {
 public:
  explicit SymbolIndex(const std::vector<std::string>& symbols)
      : takes_any_(symbols.size() == 1 && symbols.front().empty()) {
    for (const std::string& symbol : symbols) places_.emplace(symbol, std::ssize(places_));
  }

  // Unless one is asked for, contracts that follow each other are one series.
  int find(const Roles& roles, const Row& row, int of_input) {
    const Column symbol = roles[Role::kSymbol];
    const Column contract = takes_any_ ? Column() : roles[Role::kContract];
    if (!symbol && !contract) return of_input;
    if (symbol && (seen_.empty() || row[*symbol] != last_)) {
      last_ = row[*symbol];
      if (seen_.size() < kMaxListed) seen_.insert(last_);
      last_place_ = takes_any_ ? 0 : place_of(last_);
    }
    if (symbol && last_place_ != kNoInstrument) return last_place_;
    return contract ? place_of(row[*contract]) : kNoInstrument;
  }

  bool is_ambiguous() const { return takes_any_ && seen_.size() > 1; }
  std::string seen() const { return excerpts(std::vector(seen_.begin(), seen_.end())); }

 private:
  static constexpr std::size_t kMaxListed = 100;

  int place_of(std::string_view symbol) const {
    const auto found = places_.find(symbol);
    return found == places_.end() ? kNoInstrument : found->second;
  }

  bool takes_any_;
  std::map<std::string, int, std::less<>> places_;
  std::set<std::string> seen_;
  std::string last_;
  int last_place_ = kNoInstrument;
};

class EventScanner {
 public:
  EventScanner(const EventInputs& all, Findings& findings)
      : all_(all), findings_(findings), index_(all.symbols), publishers_(all.symbols.size()) {}

  // `visit` takes an event and its row's number.
  Status run(const auto& visit) {
    const DataOptions& options = all_.options;
    Findings unused;
    ML_ASSIGN_OR_RETURN(const Conventions conventions,
                        find_conventions(all_.inputs, options, unused));
    TimeReader::Rules rules{.format = conventions.time_format, .times_repeat = true};
    if (!options.timezone.empty()) {
      ML_ASSIGN_OR_RETURN(rules.zone, load_zone("data.timezone", options.timezone));
    }
    bool goes_on = true;
    for (std::size_t at = 0; at < all_.inputs.size() && goes_on; ++at) {
      const Input& input = all_.inputs[at];
      numbers_ = {&input, input.table.has_plain_numbers ? '.' : conventions.decimal};
      rules.clock_digits = input.layout.clock_digits;
      times_ = TimeReader(rules);
      // A consolidated feed says whose bid is the best, and its publisher is that of a trade.
      const bool is_consolidated = std::ranges::count(input.table.header, "bid_pb_00") > 0;
      venue_ = is_consolidated ? Column() : input.layout.roles[Role::kPublisher];
      of_input_ = all_.instruments.empty() ? 0 : all_.instruments[at];
      MarketEvent event;
      ML_RETURN_IF_ERROR(input.table.scan([&](const Row& row) {
        event.has_trade = false;
        if (read(row, event)) return goes_on = visit(event, row.number);
        return failure_.ok();
      }));
      ML_RETURN_IF_ERROR(failure_);
    }
    if (dropped_.count > 0)
      findings_.warn("dropped ", counted(dropped_.count, "row"), " as bad (first on ", dropped_.why,
                     ")");
    if (incomplete_trades_ > 0)
      findings_.warn(counted(incomplete_trades_, "trade"),
                     " without a price or a size can use up no queue");
    if (has_events_ || index_.seen().empty()) return ok();
    return fault(all_.inputs.front().table.name, ": it holds nothing for ", excerpts(all_.symbols),
                 ", only for ", index_.seen(), "; give the symbol that it uses in replay.symbol");
  }

  const Table& table() const { return numbers_.input->table; }

 private:
  const Layout& layout() const { return numbers_.input->layout; }

  // False for a row that holds no event of ours.
  bool read(const Row& row, MarketEvent& event) {
    if (!numbers_.fits(row)) return refuse(row, numbers_.misfit(row));
    const Result<std::int64_t> time_ns = read_time(row, layout(), times_);
    if (!time_ns.ok()) return refuse(row, time_ns.status());
    event.time_ns = *time_ns;
    event.instrument = index_.find(layout().roles, row, of_input_);
    if (index_.is_ambiguous()) {
      failure_ = fault(table().name, ": it holds several symbols, such as ", index_.seen(),
                       "; choose one with replay.symbol");
      return false;
    }
    if (event.instrument == kNoInstrument) return false;
    if (layout().has_quotes && !read_quote(row, event)) return false;
    if (layout().has_trades && !read_trade(row, event)) return false;
    event.has_quote = layout().has_quotes && !(event.has_trade && std::isnan(event.quote.bid) &&
                                               std::isnan(event.quote.ask));
    has_events_ = true;
    return event.has_quote || event.has_trade;
  }

  bool read_price(const Row& row, std::size_t column, double& price) {
    price = numbers_.price(row, column);
    return !std::isnan(price) || is_no_price(row[column]) ||
           refuse(row, numbers_.no_number(row, column));
  }

  // One that is not above 0 is not known.
  bool read_size(const Row& row, Column column, double& size) {
    const double value = column ? numbers_.number(row, *column) : NAN;
    size = value > 0 ? value : NAN;
    return !column || !std::isnan(value) || is_missing(row[*column]) ||
           refuse(row, numbers_.no_number(row, *column));
  }

  bool read_quote(const Row& row, MarketEvent& event) {
    const Roles& roles = layout().roles;
    BestQuote& quote = event.quote;
    return read_price(row, roles[Role::kBid].value_or(0), quote.bid) &&
           read_price(row, roles[Role::kAsk].value_or(0), quote.ask) &&
           read_size(row, roles[Role::kBidSize], quote.bid_size) &&
           read_size(row, roles[Role::kAskSize], quote.ask_size) &&
           is_of_one_venue(row, event.instrument);
  }

  bool read_trade(const Row& row, MarketEvent& event) {
    const Column action = layout().roles[Role::kAction];
    if (action && row[*action] != "T") return true;
    if (!read_price(row, layout().prices.back(), event.price) ||
        !read_size(row, layout().roles[Role::kVolume], event.size)) {
      return false;
    }
    event.has_trade = event.price > 0;
    const bool is_of_quote = layout().has_quotes && std::isnan(event.price);
    incomplete_trades_ += !is_of_quote && (!event.has_trade || std::isnan(event.size)) ? 1 : 0;
    if (std::isnan(event.size)) event.size = 0;
    if (layout().volume_from == Role::kQuoteVolume) event.size /= event.price;
    return true;
  }

  // Each publisher has a book of its own, and their rows in turn are no best quotes.
  bool is_of_one_venue(const Row& row, int instrument) {
    const double publisher = venue_ ? numbers_.number(row, *venue_) : NAN;
    if (std::isnan(publisher)) return true;
    std::optional<double>& first = publishers_[instrument];
    if (!first) first = publisher;
    if (publisher == first) return true;
    failure_ =
        fault(table().place(row.number), ": the quotes are of several publishers; give those",
              " of one, or of a consolidated feed");
    return false;
  }

  bool refuse(const Row& row, const Status& why) {
    if (numbers_.is_note(row)) return false;
    const std::string words = concat(table().place(row.number), ": ", message_of(why));
    if (all_.options.on_bad_row == OnBadRow::kDrop) {
      dropped_.add({}, words);
    } else {
      failure_ = fault(words, "; fix the row, or drop such rows with data.on_bad_row=drop");
    }
    return false;
  }

  const EventInputs& all_;
  Findings& findings_;
  SymbolIndex index_;
  std::vector<std::optional<double>> publishers_;
  RowNumbers numbers_{};
  TimeReader times_{{}};
  int of_input_ = 0;
  Column venue_;
  bool has_events_ = false;
  std::int64_t incomplete_trades_ = 0;
  RowCount dropped_;
  Status failure_;
};

}  // namespace

Status scan_events(const EventInputs& all, const EventVisitor& visit, Findings& findings) {
  return EventScanner(all, findings).run([&](MarketEvent& event, std::int64_t) {
    return visit(event);
  });
}

Status scan_events_in_order(const EventInputs& all, const EventVisitor& visit, Findings& findings) {
  constexpr std::int64_t kSurelyUnsorted = 100'000;
  std::vector<std::int64_t> reached(all.symbols.size(), INT64_MIN + kNanosPerSecond);
  std::int64_t rows = 0;
  std::int64_t moved = 0;
  RowCount late;
  EventScanner scanner(all, findings);
  ML_RETURN_IF_ERROR(scanner.run([&](MarketEvent& event, std::int64_t row) {
    ++rows;
    std::int64_t& latest = reached[event.instrument];
    if (event.time_ns < latest - kNanosPerSecond) {
      late.add({}, late.count == 0 ? scanner.table().place(row) : "");
      return late.count < kSurelyUnsorted || 2 * late.count < rows;
    }
    moved += event.time_ns < latest ? 1 : 0;
    event.time_ns = latest = std::max(latest, event.time_ns);
    return visit(event);
  }));
  if (late.count > 1 && 100 * late.count > rows) {
    return fault(late.why, ": this row and ", late.count - 1,
                 " more are over a second older than one",
                 " before them; sort the rows by time, oldest first, and name files in that order");
  }
  if (late.count > 0)
    findings.warn("dropped ", counted(late.count, "row"), " over a second out of order (first on ",
                  late.why, ")");
  if (moved > 0)
    findings.warn(counted(moved, "row"),
                  " under a second out of order took the time of the row before");
  return ok();
}

}  // namespace ml::data
