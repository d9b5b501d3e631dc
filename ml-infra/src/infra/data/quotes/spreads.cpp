#include "infra/data/quotes/spreads.hpp"

#include <algorithm>
#include <cmath>

#include <ml/base/detail/figures.hpp>

namespace ml::data {
namespace {

void describe_spreads(const Bars& bars, const std::vector<double>& spreads, Findings& findings) {
  double sum = 0;
  double count = 0;
  for (std::size_t at = 0; at < bars.size(); ++at) {
    if (std::isnan(spreads[at])) continue;
    sum += spreads[at] / bars[at].close;
    ++count;
  }
  if (count > 0)
    findings.decide("spread",
                    concat("from the quotes, ", figure(1e4 * sum / count, 3), " bps on average"));
  if (2 * count < static_cast<double>(bars.size())) {
    findings.warn("only ", count, " of the ", bars.size(),
                  " bars have a quote; the others keep the last spread, or else an assumed one");
  }
}

}  // namespace

Result<std::vector<double>> closing_spreads(const Bars& bars, std::int64_t length_ns,
                                            const EventInputs& quotes, Findings& findings) {
  std::vector<double> spreads(bars.size(), NAN);
  std::vector<std::int64_t> times_ns(bars.size(), INT64_MIN);
  QuoteCounts counts;
  std::size_t at = 0;  // the first bar that ends after the last quote
  const auto add = [&](const MarketEvent& event) {
    if (!event.has_quote) return true;
    counts.add(event.quote.state());
    if (event.quote.state() != QuoteState::kValid) return true;
    const std::int64_t too_early = event.time_ns - length_ns;
    if ((at < bars.size() && bars[at].time_ns <= too_early) ||
        (at > 0 && bars[at - 1].time_ns > too_early)) {
      at = std::ranges::upper_bound(bars, too_early, {}, &Bar::time_ns) - bars.begin();
    }
    if (at == bars.size() || event.time_ns < times_ns[at]) return true;
    times_ns[at] = event.time_ns;
    spreads[at] = event.quote.ask - event.quote.bid;
    return true;
  };
  ML_RETURN_IF_ERROR(scan_events(quotes, add, findings));
  ML_RETURN_IF_ERROR(with_context(counts.check(), quotes.inputs.front().table.name));
  if (const auto warning = counts.warning()) findings.warn(*warning);
  describe_spreads(bars, spreads, findings);
  return spreads;
}

}  // namespace ml::data
