#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/runtime/bar_feed.hpp>
#include <ml/runtime/bundle.hpp>
#include <ml/runtime/input.hpp>
#include <ml/runtime/limits.hpp>

namespace ml::runtime {

// All that is remembered of one instrument: its features, its position and its account. No model
// has a part in it, so it outlasts a change of model.
class Instrument {
 public:
  // It keeps the features of `memory` bars before the last. Without `guards` it trusts every bar,
  // as a backtest does.
  static Result<Instrument> create(const Bundle& bundle, int memory = 0, bool guards = false);

  // Takes the next bar, and if `account` is not null brings the account up to its close. It does
  // not allocate, and what is refused changes nothing.
  Status advance(const Input& given, const Account* account);

  const BarFeed& feed() const { return feed_; }

  // Why the next order may not add risk.
  Distrust distrust() const;

  // Those in force: the bundle's and any that a restored state had, whichever are stricter, and
  // over both those that an operator set.
  const Limits& limits() const { return limits_; }
  void tighten_limits(const Limits& limits);
  void override_limits(const Limits& limits);

  // Whether the features' windows and the memory are full.
  bool is_warm() const { return feed_.is_warm() && feed_.remembers_all(); }

  // How many an Input must bring.
  int extra_features() const { return feed_.extra_features(); }

  // Of the bar `ago` bars before the last, not normalised.
  std::span<const float> features(int ago = 0) const { return feed_.features(ago); }

  // Writes what a model with this fit sees into `observation`, which the result refers to.
  // With `ago` it has the market's features of an earlier bar.
  Situation situation(const MarketFit& fit, std::span<float> observation, int ago = 0) const;

  // The order for a target, as far as the limits and distrust() allow. The next fills are measured
  // against it.
  Order<double> order(const Target& target);

  // On the side of the tick that is no worse than asked for. 0 for a market order.
  double limit_price(const Order<double>& order) const;

  const Rules<double>& rules() const { return rules_; }
  const AccountState<double>& account() const { return account_; }
  const PositionState<double>& position() const { return position_; }
  const MarketBar<double>& now() const { return feed_.now(); }
  std::optional<std::int64_t> last_time_ns() const { return feed_.last_time_ns(); }
  bool is_ruined() const { return is_ruined_; }
  bool next_bar_closes() const { return feed_.columns().next_bar_closes(); }

  // Whether the last bar followed the one before in under half of the model's bar.
  bool came_early() const { return feed_.came_early(); }

  // Equal for two that read the same bars in the same way, and so can take each other's state.
  std::uint64_t kind() const { return feed_.kind(); }

  void serialize(StateArchive& archive);

  // The part of a state that format 1 lacks. What it reads only ever tightens the limits.
  void serialize_safeguards(StateArchive& archive);

 private:
  Instrument(const Bundle& bundle, BarFeed feed);

  Status check(const Account& account) const;

  void reconcile(const Account& account, double price_before);

  BarFeed feed_;
  Rules<double> trained_;
  Limits limits_;
  Limits overrides_;
  Rules<double> rules_;  // the trained ones, under the limits

  bool has_account_ = false;
  bool is_ruined_ = false;
  AccountState<double> account_;
  PositionState<double> position_;
  double ordered_ = 0;
  double unreported_ = 0;  // what the broker holds beyond the sum of the fills
};

}  // namespace ml::runtime
