#include <ml/base/market/replay/replay.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/market/data/instruments.hpp>

#include "base/market/replay/instrument_replay.hpp"

namespace ml {

const ReplayedBar* QuoteReplay::find(int instrument, std::int64_t time_ns) const {
  if (instrument >= std::ssize(instruments)) return nullptr;
  const std::vector<ReplayedBar>& bars = instruments[instrument];
  const auto found = std::ranges::lower_bound(bars, time_ns, {}, &ReplayedBar::time_ns);
  return found != bars.end() && found->time_ns == time_ns ? &*found : nullptr;
}

QuoteReplayer::QuoteReplayer() = default;
QuoteReplayer::QuoteReplayer(QuoteReplayer&&) noexcept = default;
QuoteReplayer& QuoteReplayer::operator=(QuoteReplayer&&) noexcept = default;
QuoteReplayer::~QuoteReplayer() = default;

Result<QuoteReplayer> QuoteReplayer::create(const std::vector<PanelSpan>& spans) {
  if (spans.empty()) return error(ErrorKind::kShape, "there is no span to replay");
  QuoteReplayer replayer;
  replayer.symbols_ = spans.front().panel.symbols();
  for (const auto& [panel, span] : spans) {
    ML_RETURN_IF_ERROR(check_span(span, panel.size()));
    if (panel.symbols() != replayer.symbols_)
      return error(ErrorKind::kShape, "the spans to replay are of different instruments");
  }
  for (int at = 0; at < spans.front().panel.instruments(); ++at) {
    ML_ASSIGN_OR_RETURN(InstrumentReplay own, InstrumentReplay::create(spans, at));
    replayer.instruments_.push_back(std::move(own));
  }
  return replayer;
}

void QuoteReplayer::add_quote(int instrument, std::int64_t time_ns, const BestQuote& quote) {
  const QuoteState state = quote.state();
  counts_.add(state);
  instruments_[instrument].add_quote(time_ns, quote, state == QuoteState::kValid);
}

void QuoteReplayer::add_trade(int instrument, std::int64_t time_ns, double price, double size) {
  ++trades_;
  instruments_[instrument].add_trade(time_ns, price, size);
}

Result<QuoteReplay> QuoteReplayer::finish() && {
  ML_RETURN_IF_ERROR(counts_.check());
  QuoteReplay replay{.quotes = counts_.total(), .trades = trades_};
  std::vector<std::vector<std::string>> warnings(instruments_.size());
  for (std::size_t at = 0; at < instruments_.size(); ++at) {
    Result<std::vector<ReplayedBar>> bars = std::move(instruments_[at]).finish(warnings[at]);
    if (!bars.ok()) {
      return symbols_.empty() ? bars.status()
                              : with_context(bars.status(), concat("'", symbols_[at], "'"));
    }
    replay.instruments.push_back(*std::move(bars));
  }
  replay.warnings = symbols_.empty() ? warnings.front() : warnings_by_symbol(symbols_, warnings);
  if (auto warning = counts_.warning()) replay.warnings.push_back(*std::move(warning));
  return replay;
}

}  // namespace ml
