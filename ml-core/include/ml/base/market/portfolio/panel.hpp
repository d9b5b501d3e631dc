#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/data/instruments.hpp>
#include <ml/base/market/market.hpp>

namespace ml {

struct Screening;

// The fields of a MarketFit that each instrument has of its own.
struct InstrumentFit {
  double tick = 0;
  double spread = 0;
  bool has_ranges = true;
  double periods_per_year = 0;

  // Calls visit(name, field) for each field, to store or to read it.
  static void visit_fields(auto& fit, const auto& visit) {
    visit("tick", fit.tick);
    visit("spread", fit.spread);
    visit("has_ranges", fit.has_ranges);
    visit("periods_per_year", fit.periods_per_year);
  }

  bool operator==(const InstrumentFit&) const = default;
};

// By symbol, for the instruments that training saw.
using InstrumentFits = std::map<std::string, InstrumentFit>;

// `common`, with the symbol's own fields if it has any.
MarketFit fit_of(const std::string& symbol, MarketFit common, const InstrumentFits& fits);

// No position of a portfolio is larger than this many times an equal share of the leverage. A price
// that hardly moves would otherwise take the whole account.
inline constexpr int kMaxWeightMultiple = 10;

// The markets of several instruments on one timeline, with one normaliser, for one account. A Span
// of a panel counts its times. Copies share the data.
//
// Each Market has the options with which a model learns on that instrument alone: its own costs,
// an equal share of the equity, a target volatility, and no loss limit.
class Panel {
 public:
  // One instrument without a name. Whatever takes a panel thus takes a market.
  Panel(Market market);

  // Computes the features, and fits on the times `train` of timeline_of(instruments) alone.
  static Result<Panel> create(std::vector<InstrumentBars> instruments, const MarketOptions& options,
                              Span train);
  // The same with an earlier fit, which need not have seen these instruments.
  static Result<Panel> create(std::vector<InstrumentBars> instruments, const MarketOptions& options,
                              const MarketFit& common, const InstrumentFits& fits);

  // The timeline.
  const Bars& bars() const { return markets_.size() == 1 ? market().bars() : data_->timeline; }
  std::int64_t size() const { return std::ssize(bars()); }

  int instruments() const { return static_cast<int>(markets_.size()); }
  const Market& market(int instrument = 0) const { return markets_[instrument]; }
  // Empty for a market without a name.
  const std::vector<std::string>& symbols() const { return data_->symbols; }

  // The account's.
  const MarketOptions& options() const { return data_->options; }
  const MarketFit& fit() const { return fit_; }
  const InstrumentFits& fits() const { return data_->fits; }

  int observation_size() const { return market().observation_size(); }
  const std::vector<std::string>& feature_names() const { return market().feature_names(); }

  // An instrument's first bars only warm its features up. It is traded from this one on.
  std::int64_t first_traded_bar() const { return data_->first_traded_bar; }

  // Those of an instrument's bars that are traded at these times. There may be none.
  Span bars_of(int instrument, Span times) const;
  // How many those are, for all instruments together.
  std::int64_t count_bars(Span times) const;
  // The place on the timeline of each of an instrument's bars.
  std::vector<int> times_of(int instrument, Span bars) const;

  // As those of Market.
  Panel hiding(std::span<const int> features) const;
  Panel unscreened() const;
  Panel with_signal(const SignalFit& signal) const;
  double periods_per_year(Span times) const;

  // What screen_features() has fitted, so that a trainer need not fit it again. Null before that.
  const Screening* screening() const { return screening_.get(); }
  Panel with_screening(std::shared_ptr<const Screening> screening) const;

 private:
  struct Data {
    std::vector<std::string> symbols;
    Bars timeline;
    MarketOptions options;
    InstrumentFits fits;
    std::int64_t first_traded_bar = 0;
  };
  class Builder;

  Panel(std::shared_ptr<const Data> data, std::vector<Market> markets, MarketFit fit);
  Panel with_each(const auto& change) const;

  std::shared_ptr<const Data> data_;
  std::vector<Market> markets_;
  MarketFit fit_;
  std::shared_ptr<const Screening> screening_;
};

// Those of the bars, from `first` on, that lie within these times of a timeline.
Span bars_within(const Bars& bars, std::int64_t first, const Bars& timeline, Span times);

}  // namespace ml
