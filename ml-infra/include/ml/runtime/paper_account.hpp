#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ml/runtime/trader.hpp>

namespace ml::runtime {

// Stands in for a broker: it fills a trader's orders as the backtest does, with the bundle's
// account, costs and queue draws.
class PaperAccount {
 public:
  // `trader` must not have seen a bar, and `bundle` is its first.
  static Result<PaperAccount> create(Trader trader, const Bundle& bundle);

  // Only before the first decision.
  Status warm_up(const Input& input);

  // Trades through the bar, and decides at its close. One that is refused changes nothing.
  Result<Decision> decide(const Input& input);

  // With the trader's own state in it. One that is refused changes nothing.
  std::string save() const;
  Status restore(std::string_view state);

  double equity() const { return account_.equity; }
  const Trader& trader() const { return trader_; }

 private:
  PaperAccount(Trader trader, const ColumnStream& columns, std::uint64_t seed);

  void serialize(StateArchive& archive);

  Trader trader_;
  ColumnStream columns_;
  Random queue_;
  AccountState<double> account_;
  PositionState<double> position_;
  MarketBar<double> now_;
  bool has_order_ = false;  // not until the trader is warm
  Order<double> order_;
};

}  // namespace ml::runtime
