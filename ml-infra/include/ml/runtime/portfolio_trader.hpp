#pragma once

#include <deque>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/market/portfolio/portfolio.hpp>
#include <ml/runtime/trader.hpp>

namespace ml::runtime {

struct SymbolInput {
  std::string_view symbol;
  Input input;
};

struct SymbolTrade {
  std::string_view symbol;
  Trade trade;
};

struct SymbolPosition {
  std::string_view symbol;
  double units = 0;
};

// As Account, for all the instruments together.
struct PortfolioAccount {
  double equity = 0;
  std::span<const SymbolTrade> fills;
  // NaN values every position at its bar's worst price.
  double lowest_equity = std::numeric_limits<double>::quiet_NaN();
  // All that the broker says is held, so a symbol that is left out is flat.
  std::optional<std::span<const SymbolPosition>> positions;
};

// Its exposure is a share of equity, and its order lives until the instrument's next bar has ended.
struct SymbolDecision : Decision {
  std::string symbol;

  bool operator==(const SymbolDecision&) const = default;
};

// Takes, time by time, the decisions that a portfolio's bundle took in its backtest. A symbol that
// it has not seen joins with its first bar.
//
// One is for one account and one thread. Copies are independent, and share the weights. A call that
// is refused changes nothing.
class PortfolioTrader {
 public:
  // TraderOptions::limits may hold all but a tick and a lot, which are each instrument's own.
  static Result<PortfolioTrader> create(const Bundle& bundle, const TraderOptions& options = {});
  static Result<PortfolioTrader> open(const std::filesystem::path& bundle,
                                      const std::optional<PublicKey>& trusted = {});

  // Both take the bars of one time, one for each instrument that has one.
  //
  // This is for history, and for a bar that came too late for its decision.
  Status warm_up(std::span<const SymbolInput> bars);
  // The time must be later than any before. There is a decision for each bar, in their order. A
  // halted account adds one for each other instrument that it still holds or has an order for.
  Result<std::vector<SymbolDecision>> decide(std::span<const SymbolInput> bars,
                                             const PortfolioAccount& account);

  // As a Trader's.
  std::string save() const;
  Status restore(std::string_view state);
  Status set_limits(const Limits& limits);
  void tighten_limits(const Limits& limits);
  const Limits& limits() const { return limits_; }

  const Portfolio& portfolio() const { return portfolio_; }
  // Its place among the portfolio's holdings, if the symbol is known.
  std::optional<int> place_of(std::string_view symbol) const;
  const std::string& symbol_at(int place) const { return members_[place].symbol; }
  const BarFeed& feed_at(int place) const { return members_[place].feed; }
  std::optional<std::int64_t> last_time_ns() const { return last_time_ns_; }

  // Those of the market, the extra ones, the panel's, and the slow returns.
  const std::vector<std::string>& feature_names() const { return settings_->feature_names; }
  std::span<const std::string> extra_names() const { return settings_->bundle.extra_features; }

 private:
  struct Settings {
    Bundle bundle;   // without its weights
    Strategy fresh;  // before its first bar
    std::vector<std::string> feature_names;
    double max_age_s = 0;
    bool guards = true;
  };

  struct Member {
    std::string symbol;
    BarFeed feed;
    Drift drift;
    Rules<double> rules;  // as it was trained
    double periods_per_year = 0;
    double unreported = 0;    // what the broker holds beyond the sum of the fills
    bool is_current = false;  // the strategy has been shown its earlier bars
  };

  PortfolioTrader(std::shared_ptr<const Settings> settings, Portfolio portfolio);

  Result<Member> new_member(std::string_view symbol) const;
  int add(Member member);

  Result<std::vector<Member>> check(std::span<const SymbolInput> bars, bool decides) const;
  Status check(const PortfolioAccount& account, std::span<const SymbolInput> bars) const;
  Status advance(std::span<const SymbolInput> bars, std::vector<Member> joining);
  void compare_positions(std::span<const SymbolPosition> positions);
  void reconcile(const PortfolioAccount& account);
  void restart_strategy();
  Situation situation(int place, std::span<float> observation, int ago) const;
  void ask_strategy(std::vector<SymbolDecision>& decisions);
  void complete(int place, SymbolDecision& decision);
  void serialize(int place, StateArchive& archive);

  std::shared_ptr<const Settings> settings_;
  Strategy strategy_;
  Limits limits_;
  Limits overrides_;
  Portfolio portfolio_;
  CrossSection section_;
  std::deque<Member> members_;  // whose symbols stay where they are as others join
  std::map<std::string, int, std::less<>> places_;
  std::optional<std::int64_t> last_time_ns_;
  std::vector<Arrival> arrivals_;  // of the last call
};

}  // namespace ml::runtime
