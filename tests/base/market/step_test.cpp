#include <array>
#include <cmath>
#include <limits>

#include <ml/base/market/account/account_features.hpp>
#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/step.hpp>

#include "support/catch.hpp"

namespace ml {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// An account of 10,000 at a price of 100, so a full position is 100 units. The spread is 0.2, the
// tick 0.01 and a bar's volatility 1.
struct StepFixture {
  Rules<double> rules{.first_equity = 10'000,
                      .leverage = 1,
                      .max_position = kInfinity,
                      .max_drawdown = kInfinity,
                      .multiplier = 1,
                      .tick = 0.01,
                      .taker_fee = 2e-4,
                      .maker_fee = 1e-4,
                      .dead_band = 0.1,
                      .volume_share = 0.1,
                      .reward_scale = 1,
                      .invested_deviation = 0.01};
  AccountState<double> account = AccountState<double>::with_equity(rules.first_equity);
  PositionState<double> position;
  DifferentialSharpe<double> sharpe = DifferentialSharpe<double>::fresh(rules);
  MarketBar<double> now{
      .price = 100, .volatility = 0.01, .half_spread = 0.001, .typical_volume = 10'000};

  MarketBar<double> after(const Bar& bar) const {
    MarketBar<double> next = now;
    next.open = (bar.open / 100) - 1;
    next.high = (bar.high / 100) - 1;
    next.low = (bar.low / 100) - 1;
    next.close = (bar.close / 100) - 1;
    next.volume = bar.volume;
    next.price = bar.close;
    return next;
  }

  Fill<double> fill(double units, OrderType type, Urgency urgency, const Bar& bar,
                    double draw = 0) const {
    return BarFills<double>{draw}.fill({units, type, urgency}, rules, now, after(bar));
  }

  double ordered(Exposure exposure) const {
    return units_to_order(share_of(exposure), rules, account, position, now);
  }

  StepResult<double> step(FactoredAction action, const MarketBar<double>& next) {
    return step_market({ordered(action.exposure), action.order, action.urgency}, rules, account,
                       position, now, next, BarFills<double>());
  }

  StepResult<double> step(Exposure exposure, const Bar& bar) {
    return step(FactoredAction{exposure}, after(bar));
  }

  double reward(Exposure exposure, const Bar& bar) {
    return reward_for(step(exposure, bar).change, rules, sharpe);
  }

  FactoredAction routed() const {
    const OrderStyle style = route(1.0, rules, account, position, now);
    return {Exposure::kLong, style.order, style.urgency};
  }
};

double paid(const Fill<double>& fill) { return 100 * (1 + fill.price); }

Bar still(double price, double volume = 1e6) { return {0, price, price, price, price, volume}; }

using enum Exposure;
using enum OrderType;
using enum Urgency;

TEST_CASE("the 45 actions are numbered branch by branch, and have a plain view") {
  for (int index = 0; index < kActions; ++index) {
    CHECK(FactoredAction::from_index(index).index() == index);
  }
  CHECK(FactoredAction{kHalfLong, kImmediateOrCancel, kNormal}.index() == 34);
  CHECK(FactoredAction{kHalfLong}.plain() == TradingAction::kBuy);
  CHECK(FactoredAction{}.plain() == TradingAction::kHold);
  CHECK(FactoredAction{kHalfShort}.plain() == TradingAction::kSell);
}

TEST_CASE_METHOD(StepFixture, "a market order pays the open, half the spread, impact and the fee") {
  rules.impact = 0.5;  // 0.5 * 0.01 * sqrt(100 / 10,000) = 0.0005
  CHECK(paid(fill(100, kMarket, kNormal, still(102))) == Approx(102 * 1.0015).epsilon(1e-12));
  CHECK(paid(fill(-100, kMarket, kNormal, still(102))) == Approx(102 * 0.9985).epsilon(1e-12));

  const StepResult<double> result = step(kLong, {0, 102, 104, 101, 103, 1e6});
  CHECK(result.profit.gross == Approx(100));
  CHECK(result.profit.spread == Approx(10.2));
  CHECK(result.profit.impact == Approx(5.1));
  CHECK(result.profit.fees == Approx(10'215.3 * 2e-4));
  CHECK(account.equity == Approx(10'300 - (10'215.3 * 1.0002) + 10'000).epsilon(1e-12));
}

TEST_CASE_METHOD(StepFixture, "volume caps a fill, by urgency and in whole lots") {
  CHECK(fill(100, kMarket, kPatient, still(100, 300)).units == Approx(15));
  CHECK(fill(-100, kMarket, kAggressive, still(100, 300)).units == Approx(-60));
  CHECK_FALSE(fill(10, kMarket, kPatient, still(100, 300)).capped);
  CHECK(fill(100, kMarket, kNormal, still(100, 0)).units == 0);
  CHECK(fill(100, kMarket, kNormal, still(100, kInfinity)).units == 100);
  rules.lot = 7;
  CHECK(fill(98, kMarket, kNormal, still(100, 300)).units == 28);
  CHECK(ordered(kShort) == -98);
}

TEST_CASE_METHOD(StepFixture, "an immediate-or-cancel order fills only within its tolerance") {
  CHECK(fill(100, kImmediateOrCancel, kPatient, still(100.2)).units == 0);
  CHECK(paid(fill(100, kImmediateOrCancel, kNormal, still(100.2))) == Approx(100.2 * 1.001));
  CHECK(fill(-100, kImmediateOrCancel, kNormal, still(99.6)).units == 0);
  CHECK(fill(-100, kImmediateOrCancel, kAggressive, still(99.6)).units == -100);
}

TEST_CASE_METHOD(StepFixture,
                 "an immediate-or-cancel order gains nothing from the bounce of the prices") {
  CHECK(paid(fill(100, kImmediateOrCancel, kNormal, still(99.85))) == Approx(100 * 1.001));
  CHECK(paid(fill(-100, kImmediateOrCancel, kNormal, still(100.5))) == Approx(100.3 * 0.999));
  // Its tolerance reaches 0.225, and the far quote may be 0.2 beyond the open.
  CHECK(fill(100, kImmediateOrCancel, kPatient, still(100.1), 0.4).units == 100);
  CHECK(fill(100, kImmediateOrCancel, kPatient, still(100.1), 0.6).units == 0);
  CHECK(fill(100, kImmediateOrCancel, kPatient, still(100), 0.6).units == 100);
}

TEST_CASE_METHOD(StepFixture, "a limit order fills at its own price, and only if traded through") {
  const double side = GENERATE(1.0, -1.0);
  const auto reaching = [side](double distance) {
    return side > 0 ? Bar{0, 100, 100, 100 - distance, 100, 1e6}
                    : Bar{0, 100, 100 + distance, 100, 100, 1e6};
  };
  // A normal order rests 0.1 + 0.25 away.
  CHECK(fill(side, kLimit, kNormal, reaching(0.35)).units == 0);
  CHECK(fill(side, kLimit, kNormal, reaching(0.36)).units == side);
  CHECK(fill(side, kLimit, kNormal, reaching(0.45), 0.5).units == 0);
  CHECK(fill(side, kLimit, kNormal, reaching(0.46), 0.5).units == side);
  CHECK(paid(fill(side, kLimit, kNormal, reaching(5))) == Approx(100 - (side * 0.35)));
  CHECK(paid(fill(side, kLimit, kPatient, reaching(5))) == Approx(100 - (side * 0.6)));
  CHECK(fee_for(fill(side, kLimit, kAggressive, reaching(5)), 100.0, 1.0, rules) ==
        Approx((100 - (side * 0.1)) * rules.maker_fee));

  const Fill<double> gapped = fill(side, kLimit, kNormal, still(100 - side));
  CHECK(paid(gapped) == Approx((100 - side) * (1 + (side * 0.001))));
  CHECK(fee_for(gapped, 100.0, 1.0, rules) == Approx(paid(gapped) * rules.taker_fee));

  rules.trade_through = 0.25;
  CHECK(fill(side, kLimit, kNormal, reaching(0.6)).units == 0);
  CHECK(fill(side, kLimit, kNormal, reaching(0.61)).units == side);
}

TEST_CASE_METHOD(StepFixture, "a limit order pays the impact of its size, resting or marketable") {
  rules.impact = 0.5;
  const double side = GENERATE(1.0, -1.0);
  const Bar wide{0, 100, 105, 95, 100, 1e6};
  // 0.5 * 0.01 * sqrt(size / 10,000)
  CHECK(paid(fill(100 * side, kLimit, kNormal, wide)) ==
        Approx((100 - (side * 0.35)) * (1 + (side * 0.0005))));
  CHECK(fill(40'000 * side, kLimit, kNormal, wide).impact == Approx(0.01).epsilon(0.004));
  const Bar gapped = still(100 - side);
  CHECK(fill(40'000 * side, kLimit, kNormal, gapped).price ==
        fill(40'000 * side, kMarket, kNormal, gapped).price);
}

TEST_CASE_METHOD(StepFixture, "funding within a bar falls on the dearer side of a resting fill") {
  position.units = 100;
  const double rate = GENERATE(0.001, -0.001);
  MarketBar<double> next = after({0, 100, 101, 99, 100, 1e6});
  next.funding_within = rate;
  const auto carry_of = [&](OrderType type) {
    StepFixture own = *this;
    return own.step({kFlat, type}, next).profit.carry;
  };
  CHECK(carry_of(kMarket) == 0);
  CHECK(carry_of(kLimit) == Approx(rate > 0 ? 10 : 0));
}

TEST_CASE("queue draws are uniform, jointly for neighbouring bars and environments") {
  const Random queue(7, Stream::kQueue);
  const bool across_bars = GENERATE(true, false);
  constexpr std::int64_t kMinuteNs = 60 * kNanosPerSecond;
  std::array<int, 100> cells{};
  for (int draw = 0; draw < 100'000; ++draw) {
    const int env = 2 * (draw % 100);
    const std::int64_t time = 2 * kMinuteNs * (draw / 100);
    const float other =
        across_bars ? queue_draw(queue, env, time + kMinuteNs) : queue_draw(queue, env + 1, time);
    ++cells.at((10 * static_cast<int>(10 * queue_draw(queue, env, time))) +
               static_cast<int>(10 * other));
  }
  double chi_squared = 0;
  for (const int count : cells) chi_squared += std::pow(count - 1000.0, 2) / 1000.0;
  CHECK(chi_squared < 148.2);  // 99 degrees of freedom, p = 0.001
}

TEST_CASE_METHOD(StepFixture, "a target within the dead band sends no order, unless it is flat") {
  position.units = 91;
  CHECK(ordered(kLong) == 0);
  position.units = 89;
  CHECK(ordered(kLong) == 11);
  position.units = 3;
  CHECK(ordered(kFlat) == -3);
}

// Fills half of each order at 1% above the close, and a forced one 2% below it.
struct HalfFills {
  static Fill<double> fill(const Order<double>& order, const Rules<double>&,
                           const MarketBar<double>&, const MarketBar<double>&) {
    return {.units = order.units / 2, .price = 0.01};
  }
  static Fill<double> liquidate(double units, const Rules<double>&, const MarketBar<double>&) {
    return {.units = units, .price = -0.02};
  }
};

TEST_CASE_METHOD(StepFixture, "another fill model shares the rest of the step") {
  rules.taker_fee = 0;
  MarketBar<double> next = after(still(110));
  const bool closes = GENERATE(false, true);
  if (closes) next.session.closing = Closing::kDue;
  step_market({.units = 100}, rules, account, position, now, next, HalfFills());
  CHECK(position.units == (closes ? 0 : 50));
  CHECK(position.last_miss == 0.5);
  CHECK(account.equity == Approx(10'000 + (50 * ((closes ? 107.8 : 110) - 101))));
}

TEST_CASE_METHOD(StepFixture, "a flip pays fees on twice the size") {
  now.half_spread = 0;
  StepFixture other = *this;
  other.position.units = -100;
  CHECK(other.step(kLong, still(100)).profit.fees == Approx(4));
  CHECK(step(kLong, still(100)).profit.fees == Approx(2));
}

TEST_CASE_METHOD(StepFixture,
                 "a rebate is paid unless there is a minimum fee, and no fill is free") {
  rules.maker_fee = -1e-4;
  CHECK(fee_for({.units = -10, .rested = true}, 100.0, 1.0, rules) == Approx(-0.1));
  rules.min_fee = 1;
  CHECK(fee_for({.units = -10, .rested = true}, 100.0, 1.0, rules) == 1);
  CHECK(fee_for({}, 100.0, 1.0, rules) == 0);
}

TEST_CASE_METHOD(StepFixture,
                 "a resting exit does not escape a worst price that may have come first") {
  rules.max_drawdown = 0.05;
  position.units = 100;
  const OrderType type = GENERATE(kLimit, kMarket);
  const StepResult<double> result = step({kFlat, type}, after({0, 100, 101, 90, 100, 1e6}));
  CHECK(result.fill.units == -100);
  CHECK(account.halted() == (type == kLimit));
}

TEST_CASE_METHOD(StepFixture, "the account's features follow the position") {
  now.half_spread = 0;
  rules.taker_fee = 0;
  step(kHalfShort, still(100));
  step(kShort, {0, 100, 102, 100, 102, 250});  // 25 of 50 units fill
  std::array<float, kAccountFeatures> features{};
  write_account_features(rules, account, position, after(still(102)), features.data());
  CHECK(features[0] == Approx(-75 * 102 / 9850.0));
  CHECK(features[1] == Approx(-0.02 / 0.08));
  CHECK(features[2] == Approx(0.015 / 0.16));
  CHECK(features[3] == Approx(2 / 32.0));
  CHECK(features[4] == Approx(-0.125));
  CHECK(features[5] == Approx(0.5));
}

TEST_CASE_METHOD(StepFixture, "masks follow the risk limits") {
  const auto flags = [this] {
    std::array<std::uint8_t, kMaskSize> written{};
    legal_actions(rules, account, now).write(written.data());
    std::string text;
    for (const int flag : written) text += std::to_string(flag);
    return text;
  };
  CHECK(flags() == "11111111111");
  rules.max_position = 60;
  CHECK(flags() == "01110111111");
  rules.allow_short = false;
  CHECK(flags() == "00110111111");
  rules.max_drawdown = 0.1;
  step(kLong, {0, 100, 100, 89, 89, 1e6});
  CHECK(flags() == "00100100111");
}

TEST_CASE_METHOD(StepFixture, "the router goes by size, spread and volatility") {
  CHECK(routed() == FactoredAction{kLong, kMarket, kNormal});
  now.volatility = 0.0005;
  CHECK(routed() == FactoredAction{kLong, kLimit, kAggressive});
  now.typical_volume = 1000;
  CHECK(routed() == FactoredAction{kLong, kMarket, kAggressive});
}

TEST_CASE_METHOD(StepFixture, "ruin liquidates, with a finite reward") {
  const StepResult<double> result = step(kShort, {0, 100, 300, 100, 300, 1e6});
  CHECK(result.ruined);
  CHECK(position.units == 0);
  CHECK(result.change.log_return == Approx(std::log(kMinEquityShare)));
  CHECK(result.profit.net() == Approx(account.equity - 10'000));
}

TEST_CASE_METHOD(StepFixture, "penalties are taken from the log return before it is scaled") {
  now.half_spread = 0;
  rules.taker_fee = 0;
  rules.reward_scale = 10;
  rules.drawdown_penalty = 2;
  rules.turnover_penalty = 0.001;
  CHECK(reward(kLong, {0, 100, 100, 95, 95, 1e6}) == Approx(10 * (std::log(0.95) - 0.1 - 0.001)));
}

TEST_CASE("the differential Sharpe ratio gives the reference values") {
  DifferentialSharpe<double> sharpe{.mean = 0.001, .mean_square = 0.0001};
  CHECK(sharpe.update(0.01, 0.01, 1e-12) == Approx(0.9136707411).epsilon(1e-9));
  CHECK(sharpe.update(-0.02, 0.01, 1e-12) == Approx(-2.3136092748).epsilon(1e-9));
  CHECK(sharpe.update(0.005, 0.01, 1e-12) == Approx(0.4438280506).epsilon(1e-9));
}

TEST_CASE_METHOD(StepFixture,
                 "the differential Sharpe reward starts warm, and stays bounded when idle") {
  rules.reward_kind = RewardKind::kDifferentialSharpe;
  rules.sharpe_rate = 0.01;
  const int idle_bars = GENERATE(0, 5000);
  for (int i = 0; i < idle_bars; ++i) reward(kFlat, still(100));
  position.units = 100;
  position.entry_price = 100;
  CHECK(reward(kLong, still(101)) == Approx(idle_bars == 0 ? 1 : 4).epsilon(0.01));
}

}  // namespace
}  // namespace ml
