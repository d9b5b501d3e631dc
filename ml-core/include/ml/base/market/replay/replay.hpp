#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/base/market/execution/quote_fills.hpp>
#include <ml/base/market/portfolio/panel.hpp>

// From quotes and trades to what any order would have met in each bar:
//
//   ML_ASSIGN_OR_RETURN(auto replayer, QuoteReplayer::create({{panel, span}}));
//   replayer.add_quote(0, time_ns, {bid, ask, bid_size, ask_size});  // and so on
//   ML_ASSIGN_OR_RETURN(const QuoteReplay replay, std::move(replayer).finish());
//   ML_ASSIGN_OR_RETURN(auto result, backtest(panel, span, strategy, replay));
namespace ml {

struct PanelSpan {
  Panel panel;
  Span span;
};

struct QuoteReplay {
  std::vector<std::vector<ReplayedBar>> instruments;  // each in order of time
  std::int64_t quotes = 0;                            // that were read, like the next
  std::int64_t trades = 0;
  std::vector<std::string> warnings;

  // Null for a bar that was not replayed.
  const ReplayedBar* find(int instrument, std::int64_t time_ns) const;
};

class InstrumentReplay;

// Its memory grows with the bars, and not with the quotes.
class QuoteReplayer {
 public:
  // The spans are of the same instruments, in order of time and without overlap.
  static Result<QuoteReplayer> create(const std::vector<PanelSpan>& spans);

  QuoteReplayer(QuoteReplayer&&) noexcept;
  QuoteReplayer& operator=(QuoteReplayer&&) noexcept;
  ~QuoteReplayer();

  // An instrument's quotes and trades come in order of time, with prices as they traded and sizes
  // in the unit of the bars' volume. A trade comes before the quote that shows its effect.
  void add_quote(int instrument, std::int64_t time_ns, const BestQuote& quote);
  void add_trade(int instrument, std::int64_t time_ns, double price, double size);

  // A data error where they do not cover the spans, or belong to other prices.
  Result<QuoteReplay> finish() &&;

 private:
  QuoteReplayer();

  std::vector<std::string> symbols_;
  std::vector<InstrumentReplay> instruments_;
  QuoteCounts counts_;
  std::int64_t trades_ = 0;
};

}  // namespace ml
