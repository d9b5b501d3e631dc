#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <ml/base/market/data/quotes.hpp>

#include "infra/data/layout/layout.hpp"

// Rows of quotes and trades as events, one at a time.
namespace ml::data {

// Where a row has both, its quote is the one from just before its trade.
struct MarketEvent {
  std::int64_t time_ns = 0;
  int instrument = 0;
  bool has_quote = false;
  bool has_trade = false;
  BestQuote quote;
  double price = 0;
  double size = 0;
};

// It may change the event. False ends the scan.
using EventVisitor = std::function<bool(MarketEvent&)>;

struct EventInputs {
  std::vector<Input> inputs;
  std::vector<int> instruments;      // of each input that has no column of symbols; 0 if empty
  std::vector<std::string> symbols;  // to take; a single empty one takes the only symbol
  DataOptions options;
};

// In the order of the inputs and their rows. Bad rows go by options.on_bad_row.
Status scan_events(const EventInputs& all, const EventVisitor& visit, Findings& findings);

// The same, but each instrument's times never fall. A row that is up to a second late takes the
// time of the row before it, and one that is later is left out. More than a few are an error.
Status scan_events_in_order(const EventInputs& all, const EventVisitor& visit, Findings& findings);

}  // namespace ml::data
