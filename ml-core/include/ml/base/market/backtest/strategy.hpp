#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <ml/base/market/account/orders.hpp>
#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/execution/target.hpp>

namespace ml {

// What a strategy knows of one instrument at a bar's close.
struct Situation {
  std::int64_t index;                  // of the bar, in its market
  std::span<const Bar> history;        // up to this bar: all in a backtest, and live the lookback
  std::span<const float> observation;  // what an agent sees
  ActionMask mask;
  const Rules<double>& rules;
  const AccountState<double>& account;
  const PositionState<double>& position;
  const MarketBar<double>& now;
  int instrument = 0;  // its place in a portfolio, which never changes

  // This exposure, with the router's order type and urgency.
  Target route(double exposure) const {
    const OrderStyle style = ml::route(exposure, rules, account, position, now);
    return {exposure, style.order, style.urgency};
  }
  FactoredAction route(Exposure exposure) const {
    return route(share_of(exposure)).nearest_action();
  }
};

// The strategy contract: given the situations of N instruments at a bar's close, and its own state,
// a strategy gives each one's Target. Models, baselines and your own functions are all strategies,
// and the backtest and the runtime know nothing else of them.
//
// It is asked once for each time, in order, with the instruments that have a bar then. A backtest
// cuts a target that is beyond the situation's mask, but a live Trader takes it for a fault and
// goes flat; see Target::within(). Like a std::function it changes its state even when it is const,
// and a copy has a state of its own.
class Strategy {
 public:
  using Batched = std::function<void(std::span<const Situation>, std::span<Target>)>;

  // Empty, until another is assigned to it.
  Strategy() = default;

  // A strategy whose state follows from its last `lookback` observations or bars says so. After a
  // restart or a missed bar, a fresh copy is then first shown the earlier ones, and its answers are
  // ignored.
  explicit Strategy(Batched decide, int lookback = 0)
      : decide_(std::move(decide)), lookback_(lookback) {}

  // From a function of one Situation, which returns a Target or one of the 45 actions. Each
  // instrument gets a copy of it.
  template <std::invocable<const Situation&> Rule>
  Strategy(const Rule& rule, int lookback = 0)
      : decide_([fresh = rule, rules = std::vector<std::decay_t<Rule>>{rule}](
                    std::span<const Situation> situations, std::span<Target> targets) mutable {
          for (std::size_t at = 0; at < situations.size(); ++at) {
            const Situation& situation = situations[at];
            while (std::ssize(rules) <= situation.instrument) rules.push_back(fresh);
            targets[at] = as_target(rules[situation.instrument](situation));
          }
        }),
        lookback_(lookback) {}

  void decide(std::span<const Situation> situations, std::span<Target> targets) const {
    decide_(situations, targets);
  }

  // For one instrument.
  Target decide(const Situation& situation) const {
    Target target;
    decide({&situation, 1}, {&target, 1});
    return target;
  }

  // The same, as the nearest of the 45 actions.
  FactoredAction operator()(const Situation& situation) const {
    return decide(situation).nearest_action();
  }

  int lookback() const { return lookback_; }

 private:
  static Target as_target(const Target& target) { return target; }
  static Target as_target(FactoredAction action) { return Target::of(action); }

  Batched decide_;
  int lookback_ = 0;
};

}  // namespace ml
