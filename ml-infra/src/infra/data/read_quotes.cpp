#include <ml/infra/data/read_quotes.hpp>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <new>
#include <utility>

#include <ml/base/market/data/detail/zone.hpp>
#include <ml/base/options.hpp>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/quotes/event_reader.hpp"

namespace ml {
namespace data {
namespace {

DataOptions options_for_quotes(const DataOptions& bars) {
  DataOptions own = options_beside(bars);
  own.symbol = bars.symbol;
  own.on_bad_row = bars.on_bad_row;
  own.columns = {.bid = bars.columns.bid,
                 .ask = bars.columns.ask,
                 .bid_size = bars.columns.bid_size,
                 .ask_size = bars.columns.ask_size};
  return own;
}

// Sorts files into those of quotes and those of trades.
class QuoteFiles {
 public:
  QuoteFiles(const std::vector<std::string>& symbols, const DataOptions& options)
      : quotes{.symbols = symbols, .options = options}, trades(quotes) {}

  // Beside files of quotes there may be files of trades.
  Status add(const std::string& path, RowKind kind) {
    ML_ASSIGN_OR_RETURN(const std::vector<Source> sources, find_sources(path, quotes.options));
    const bool are_named =
        quotes.symbols.size() > 1 || std::ranges::any_of(sources, [this](const Source& source) {
          return instrument_named_by(source).has_value();
        });
    if (kind == RowKind::kTrades) trades = {.symbols = quotes.symbols, .options = quotes.options};
    RowCount skipped;
    for (const Source& source : sources) {
      const Status status = add(source, kind, are_named);
      if (is_not_bars(status) && sources.size() == 1) return fault(message_of(status));
      if (!is_not_bars(status)) ML_RETURN_IF_ERROR(status);
      if (!status.ok()) skipped.add({}, message_of(status));
    }
    if (skipped.count > 0)
      findings.warn("skipped ", counted(skipped.count, "file"), " (",
                    skipped.why.substr(0, skipped.why.find("; ")), ")");
    if (!(kind == RowKind::kTrades ? trades : quotes).inputs.empty()) return ok();
    if (kind == RowKind::kTrades)
      return fault(path, ": it holds no trades of ", excerpts(quotes.symbols));
    return fault(path, ": it holds no quotes",
                 quotes.symbols.size() > 1 ? concat(" of ", excerpts(quotes.symbols)) : "",
                 "; they need a time, a bid and an ask, and a file of trades goes in --trades");
  }

  EventInputs quotes;
  EventInputs trades;
  Findings findings;

 private:
  std::optional<int> instrument_named_by(const Source& source) const {
    for (const std::string& name :
         {stem_of(source), std::filesystem::path(source.name).parent_path().filename().string()}) {
      const auto found = std::ranges::find(quotes.symbols, name);
      if (!name.empty() && found != quotes.symbols.end()) return found - quotes.symbols.begin();
    }
    return std::nullopt;
  }

  // Rows with a bid and an ask are quotes here, also where they would pass for bars elsewhere.
  Result<Layout> layout_of(const Table& table, RowKind kind) {
    DataOptions options = quotes.options;
    if (kind == RowKind::kTrades) {
      options.rows = kind;
      options.columns = {.time = options.columns.time, .bid = "none"};
    }
    Findings own = findings;
    ML_ASSIGN_OR_RETURN(Layout layout, find_layout(table, options, own));
    if (layout.has_bars()) {
      const bool is_called_trades =
          std::filesystem::path(table.name).filename().string().find("trade") != std::string::npos;
      options.rows =
          is_called_trades && !names_quotes(table.header) ? RowKind::kTrades : RowKind::kQuotes;
      return find_layout(table, options, findings);
    }
    findings = std::move(own);
    return layout;
  }

  Status add(const Source& source, RowKind kind, bool are_named) {
    ML_ASSIGN_OR_RETURN(Table table, open_table(source, quotes.options));
    ML_ASSIGN_OR_RETURN(Layout layout, layout_of(table, kind));
    const std::optional<int> named = instrument_named_by(source);
    const bool has_symbols = layout.roles[Role::kSymbol] || layout.roles[Role::kContract];
    if (are_named && !named && !has_symbols) {
      return not_bars(source.name, ": it has no column of symbols, and is not named after one of ",
                      excerpts(quotes.symbols));
    }
    EventInputs& own = layout.has_quotes ? quotes : trades;
    own.inputs.push_back({std::move(table), std::move(layout)});
    own.instruments.push_back(named.value_or(0));
    return ok();
  }
};

// Gives the replayer each instrument's trades up to the time of a quote. Those of other instruments
// that stand before them wait in memory, and are few where both files are sorted alike.
class TradeMerger {
 public:
  TradeMerger(const EventInputs& trades, std::vector<std::int64_t> counts, QuoteReplayer& replayer)
      : reader_(trades),
        unread_(std::move(counts)),
        waiting_(unread_.size()),
        replayer_(replayer) {}

  void give_until(int instrument, std::int64_t time_ns) {
    std::deque<Trade>& own = waiting_[instrument];
    while (!own.empty() || read_for(instrument)) {
      const Trade& trade = own.front();
      if (trade.time_ns > time_ns) return;
      replayer_.add_trade(instrument, trade.time_ns, trade.price, trade.size);
      own.pop_front();
    }
  }

  Status finish(Findings& findings) {
    for (int at = 0; at < std::ssize(waiting_); ++at) give_until(at, INT64_MAX);
    while (reader_.next() != nullptr) {
    }
    return reader_.finish(findings);
  }

 private:
  struct Trade {
    std::int64_t time_ns;
    double price;
    double size;
  };

  bool read_for(int instrument) {
    while (unread_[instrument] > 0) {
      const MarketEvent* event = reader_.next();
      if (event == nullptr) {
        std::ranges::fill(unread_, 0);
        break;
      }
      --unread_[event->instrument];
      waiting_[event->instrument].push_back({event->time_ns, event->price, event->size});
      if (event->instrument == instrument) return true;
    }
    return false;
  }

  EventReader reader_;
  std::vector<std::int64_t> unread_;
  std::vector<std::deque<Trade>> waiting_;
  QuoteReplayer& replayer_;
};

// So that the end of one instrument's trades does not read all the others' ahead.
Result<std::vector<std::int64_t>> count_trades(const EventInputs& trades) {
  if (trades.symbols.size() == 1) return std::vector<std::int64_t>{INT64_MAX};
  std::vector<std::int64_t> counts(trades.symbols.size());
  const auto count = [&](const MarketEvent& event) {
    ++counts[event.instrument];
    return true;
  };
  Findings unused;
  ML_RETURN_IF_ERROR(scan_events_in_order(trades, count, unused));
  return counts;
}

// Files of trades take the place of the trades among the quotes, which would be the same again.
Status stream(QuoteFiles& files, QuoteReplayer& replayer) {
  std::optional<TradeMerger> merger;
  if (!files.trades.inputs.empty()) {
    ML_ASSIGN_OR_RETURN(std::vector<std::int64_t> counts, count_trades(files.trades));
    merger.emplace(files.trades, std::move(counts), replayer);
  }
  const auto add = [&](const MarketEvent& event) {
    if (merger) merger->give_until(event.instrument, event.time_ns);
    if (event.has_quote) replayer.add_quote(event.instrument, event.time_ns, event.quote);
    if (event.has_trade && !merger)
      replayer.add_trade(event.instrument, event.time_ns, event.price, event.size);
    return true;
  };
  ML_RETURN_IF_ERROR(scan_events_in_order(files.quotes, add, files.findings));
  return merger ? merger->finish(files.findings) : ok();
}

}  // namespace
}  // namespace data

void declare(OptionSet& set, ReplayOptions& options) {
  set.add(
      "replay.quotes", options.quotes,
      "For evaluate and backtest: the file, folder or pattern of best bids and asks on which the "
      "span is traded again. The verdict then goes by that.");
  set.add("replay.trades", options.trades, "The trades, where they are not among the quotes.");
  set.add("replay.symbol", options.symbol,
          "The instrument's symbol in those files, where it is not data.symbol.");
  set.add("replay.timezone", options.timezone,
          "The zone of their times without an offset, where it is not data.timezone.");
  set.add("replay.time_column", options.time_column, "Their column of times; detected if empty.");
}

Result<QuoteReplay> replay_quotes(const ReplayOptions& files, const std::vector<PanelSpan>& spans,
                                  const DataOptions& bars) try {
  if (files.quotes.empty()) {
    return error(ErrorKind::kConfiguration,
                 "a replay needs best bids and asks; give them with --quotes (replay.quotes)");
  }
  ML_ASSIGN_OR_RETURN(QuoteReplayer replayer, QuoteReplayer::create(spans));
  DataOptions options = data::options_for_quotes(bars);
  std::vector<std::string> symbols = spans.front().panel.symbols();
  if (!files.symbol.empty() && symbols.size() > 1)
    return error(ErrorKind::kConfiguration, "replay.symbol is for one instrument, not a portfolio");
  if (!files.symbol.empty()) options.symbol = files.symbol;
  if (!files.timezone.empty()) {
    ML_RETURN_IF_ERROR(load_zone("replay.timezone", files.timezone).status());
    options.timezone = files.timezone;
  }
  options.columns.time = files.time_column;
  if (symbols.empty() || !files.symbol.empty()) symbols = {options.symbol};

  data::QuoteFiles opened(symbols, options);
  ML_RETURN_IF_ERROR(opened.add(files.quotes, RowKind::kAuto));
  if (!files.trades.empty()) ML_RETURN_IF_ERROR(opened.add(files.trades, RowKind::kTrades));
  ML_RETURN_IF_ERROR(data::stream(opened, replayer));
  Result<QuoteReplay> replay = std::move(replayer).finish();
  if (!replay.ok()) return with_context(replay.status(), files.quotes);
  std::ranges::move(opened.findings.warnings, std::back_inserter(replay->warnings));
  for (std::string& warning : replay->warnings) warning.insert(0, "in the replay, ");
  return replay;
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, files.quotes, ": the replay does not fit in memory");
}

}  // namespace ml
