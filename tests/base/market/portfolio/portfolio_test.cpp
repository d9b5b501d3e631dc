// One account with several instruments: its books, its limits, and what it may know.
#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include <ml/base/market/backtest/baselines.hpp>
#include <ml/base/market/backtest/strategies.hpp>
#include <ml/base/statistics/returns.hpp>

#include "support/catch.hpp"
#include "support/panels.hpp"
#include "support/policies.hpp"

namespace ml::test {
namespace {

Backtest trade_panel(const Panel& panel, const Strategy& strategy) {
  return must(backtest(panel, after_training(panel), strategy));
}

// Every feature moves it, those across instruments too.
Strategy reads_everything() {
  return must(strategy_of(gated_policy(kPanelObservation), kPanelObservation));
}

// The targets of the instruments that have a bar, by time.
std::map<std::int64_t, std::vector<InstrumentRow>> rows_by_time(const Backtest& result) {
  std::map<std::int64_t, std::vector<InstrumentRow>> rows;
  for (const InstrumentRecord& own : result.instruments) {
    for (const InstrumentRow& row : own.rows) rows[row.time_ns].push_back(row);
  }
  return rows;
}

TEST_CASE("a portfolio's equity is its cash and its positions at their last prices") {
  const auto seed = GENERATE(1, 2, 3);
  const Panel panel =
      panel_of(ragged_instruments(600, seed),
               {.account = {.leverage = 3, .max_daily_loss = GENERATE(0.004, 0.5)},
                .instrument = {.multiplier = 5},
                .costs = {.fee_per_unit = 0.02},
                .carry = {.long_rate = -0.1, .short_rate = 0.05, .cash_rate = 0.03}});
  const Backtest result = trade_panel(panel, any_action(seed));
  REQUIRE(result.performance.trades > 200);
  double cash = 1e5;
  std::vector<double> units(kPanelInstruments);
  auto order = result.orders.begin();
  for (const BacktestRow& row : result.rows) {
    cash -= row.carry;
    for (; order != result.orders.end() && order->time_ns <= row.time_ns; ++order) {
      cash -= (order->filled * 5 * order->price) + order->fee;
      units[order->instrument] += order->filled;
      const Bars& bars = panel.market(order->instrument).bars();
      REQUIRE((order->liquidation == Liquidation::kEnded ||
               std::ranges::binary_search(bars, order->time_ns, {}, &Bar::time_ns)));
    }
    double equity = cash;
    for (int at = 0; at < kPanelInstruments; ++at) {
      const Bars& bars = panel.market(at).bars();
      const auto next = std::ranges::upper_bound(bars, row.time_ns, {}, &Bar::time_ns);
      if (next != bars.begin()) equity += units[at] * 5 * std::prev(next)->close;
    }
    REQUIRE(row.equity == Approx(equity).epsilon(1e-10));
  }
}

TEST_CASE("a panel of one instrument trades as its market does") {
  const Bars bars = thin_bars(600);
  const MarketOptions options = GENERATE(MarketOptions{}, real_account());
  const Panel panel = panel_of({{"ES", bars, {}, quotes_of(bars)}}, options);
  const Backtest alone = trade_panel(market_of(bars, options, kPanelTraining), any_action(1));
  CHECK(alone.performance.trades > 20);
  CHECK(trade_panel(panel, any_action(1)).rows == alone.rows);
}

TEST_CASE("rewriting or removing one instrument's future changes no earlier decision") {
  const MarketOptions options =
      GENERATE(MarketOptions{.account = {.max_gross = 0.1, .max_net = 0.03}},
               MarketOptions{.sizing = {.portfolio_volatility = 0.1, .top_k = 2}});
  const int changed = GENERATE(0, 1, 2, 4);
  const bool removes = GENERATE(false, true);
  std::vector<InstrumentBars> instruments = ragged_instruments();
  const Backtest plain = trade_panel(panel_of(instruments, options), reads_everything());

  const std::int64_t cut_ns = instruments.front().bars[GENERATE(310, 450)].time_ns;
  Bars& bars = instruments[changed].bars;
  const auto future = std::ranges::upper_bound(bars, cut_ns, {}, &Bar::time_ns);
  for (Bar& bar : std::span(future, bars.end())) {
    for (double* field : {&bar.open, &bar.high, &bar.low, &bar.close, &bar.volume}) *field *= 1.5;
  }
  if (removes) bars.erase(future, bars.end());
  if (bars.empty()) instruments.erase(instruments.begin() + changed);
  const Backtest other = trade_panel(panel_of(instruments, options), reads_everything());

  const auto rows = rows_by_time(other);
  for (const auto& [time_ns, expected] : rows_by_time(plain)) {
    if (time_ns > cut_ns) break;
    for (const auto field : {&InstrumentRow::exposure, &InstrumentRow::position})
      REQUIRE(std::ranges::equal(rows.at(time_ns), expected, {}, field, field));
  }
  CHECK(other.rows.back().equity != plain.rows.back().equity);
}

TEST_CASE("a position is closed at the last price of an instrument that ends, but not in a halt") {
  const Panel panel = panel_of(ragged_instruments());
  const Backtest result = trade_panel(panel, buy_and_hold());
  std::vector<OrderRecord> closing = result.orders;
  std::erase_if(closing,
                [](const OrderRecord& own) { return own.liquidation == Liquidation::kNone; });
  REQUIRE(closing.size() == 1);
  const InstrumentRow& last = result.instruments[2].rows.back();
  CHECK(last.exposure > 0);
  CHECK(closing[0].instrument == 2);
  CHECK(closing[0].price == panel.market(2).bars().back().close);
  CHECK(closing[0].filled == -last.position);
  CHECK(result.instruments[2].closed_ns == last.time_ns + (11 * kNanosPerDay));
}

TEST_CASE("the targets keep the limits on gross and net exposure") {
  std::vector<InstrumentBars> instruments =
      must(synthetic_panel({.bars = 600, .instruments = kPanelInstruments}));
  const auto largest = [&](const AccountOptions& account) {
    const Panel panel =
        panel_of(instruments, {.account = account, .sizing = {.weights = Weights::kEqual}});
    std::pair<double, double> most;
    for (const auto& [time_ns, rows] : rows_by_time(trade_panel(panel, reads_everything()))) {
      double gross = 0;
      double net = 0;
      for (const InstrumentRow& row : rows) {
        gross += std::abs(row.exposure);
        net += row.exposure;
      }
      most = {std::max(most.first, gross), std::max(most.second, std::abs(net))};
    }
    return most;
  };
  const auto [gross, net] = largest({});
  CHECK(gross <= 1);
  CHECK(largest({.max_gross = gross / 2}).first == Approx(gross / 2));
  CHECK(largest({.max_net = net / 4}).second == Approx(net / 4));
}

TEST_CASE("an order for a market that is closed frees no room before it has filled") {
  std::vector<InstrumentBars> instruments =
      must(synthetic_panel({.bars = 1200, .instruments = kPanelInstruments}));
  for (int at = 0; at < kPanelInstruments; ++at) {
    std::erase_if(instruments[at].bars, [at](const Bar& bar) {
      return (bar.time_ns % kNanosPerDay < kNanosPerDay / 2) == (at % 2 == 0);
    });
  }
  const Panel panel = panel_of(instruments, {.account = {.allow_short = false, .max_gross = 0.2},
                                             .sizing = {.weights = Weights::kEqual}});
  const auto any_size = [](const Situation& situation) {
    return Target{Random(1, Stream::kUser).uniform(situation.index, situation.instrument)};
  };
  const std::vector<BacktestRow> rows = trade_panel(panel, any_size).rows;
  CHECK(std::ranges::max(rows, {}, &BacktestRow::gross).gross == Approx(0.2).epsilon(0.03));
}

TEST_CASE("a loss limit is the whole account's, and closes every position") {
  const Panel panel = panel_of(ragged_instruments(), {.account = {.max_drawdown = 0.02}});
  const Backtest result = trade_panel(panel, buy_and_hold());
  CHECK(result.performance.breaches == 1);
  CHECK(result.rows.back().halted);
  CHECK(result.rows.back().gross == 0);
  CHECK(result.performance.max_drawdown > -0.04);
}

TEST_CASE("the volatility targets hold for each instrument, and for the whole") {
  const auto volatility = [](double correlation, const SizingOptions& sizing) {
    const Panel panel =
        panel_of(must(synthetic_panel(
                     {.bars = 2500, .signal = 0, .instruments = 9, .correlation = correlation})),
                 {.account = {.leverage = 10}, .sizing = sizing});
    const std::vector<double> returns = returns_of(trade_panel(panel, buy_and_hold()).rows);
    return summarize_returns(returns, 1).deviation * std::sqrt(365 * 24);
  };
  CHECK(volatility(0, {.target_volatility = 0.3}) == Approx(0.3 / 3).epsilon(0.2));
  for (const double correlation : {0.0, 0.8})
    CHECK(volatility(correlation, {.portfolio_volatility = 0.15}) == Approx(0.15).epsilon(0.1));
}

TEST_CASE("the top K are long and the bottom K short, as a sort of the scores has them") {
  const Panel panel = panel_of(must(synthetic_panel({.bars = 400, .instruments = 11})),
                               {.sizing = {.weights = Weights::kEqual, .top_k = 3}});
  const auto scored = [](const Situation& situation) {
    return Target{.score = Random(1, Stream::kUser).normal(situation.index, situation.instrument)};
  };
  for (auto [time_ns, rows] : rows_by_time(trade_panel(panel, scored))) {
    std::ranges::sort(rows, {}, [](const InstrumentRow& row) { return row.asked.score; });
    for (int rank = 0; rank < 11; ++rank) {
      const int side = (rank >= 8 ? 1 : 0) - (rank < 3 ? 1 : 0);
      REQUIRE(rows[rank].exposure == Approx(side / 6.0));
    }
  }
}

TEST_CASE("momentum holds the sign of each instrument's return over a year") {
  const Panel panel = panel_of(ragged_instruments(900));
  const Backtest result = trade_panel(panel, twelve_month_momentum());
  for (int at = 0; at < kPanelInstruments; ++at) {
    for (const InstrumentRow& row : result.instruments[at].rows) {
      double expected = 0;
      for (const Bar& bar : panel.market(at).bars()) {
        if (bar.time_ns <= row.time_ns - (365 * kNanosPerDay))
          expected = row.close > bar.close ? 1 : -1;
      }
      REQUIRE(row.asked.exposure == expected);
    }
  }
}

TEST_CASE("instruments that cannot share an account are refused") {
  const auto refusal = [](std::vector<InstrumentBars> instruments, const InstrumentTable& table) {
    MarketOptions options;
    if (!table.empty()) options.instruments = std::make_shared<const InstrumentTable>(table);
    return message_of(Panel::create(std::move(instruments), options, kPanelTraining).status());
  };
  const Bars bars = thin_bars(400);
  const std::vector<InstrumentBars> two = {{"A", bars}, {"B", bars}};
  CHECK_THAT(refusal(two, {{"A", {{"instrument.currency", "EUR"}}},
                           {"B", {{"instrument.currency", "USD"}}}}),
             Catch::Contains("EUR") && Catch::Contains("USD"));
  CHECK_THAT(refusal(two, {{"A", {{"instrument.currency", "GBP"}}},
                           {"B", {{"instrument.currency", "GBp"}}}}),
             Catch::Contains("GBp"));
  CHECK_THAT(refusal(two, {{"A", {}}}), Catch::Contains("'B'"));
  CHECK_THAT(refusal({{"A", bars}, {"A", bars}}, {}), Catch::Contains("'A'"));
  CHECK_THAT(refusal({{"A", bars}, ragged_instruments().front()}, {}), Catch::Contains("S001"));
  CHECK_THAT(refusal(std::vector<InstrumentBars>(kMaxInstruments + 1), {}),
             Catch::Contains("10000"));
}

TEST_CASE("a pooled model sees each instrument's own costs, against its volatility") {
  InstrumentTable terms;
  for (const InstrumentBars& own : ragged_instruments())
    terms[own.symbol] = {{"costs.taker_fee_bps", concat(terms.size())}};
  const Panel panel = panel_of(ragged_instruments(),
                               {.instruments = std::make_shared<const InstrumentTable>(terms)});
  must(backtest(
      panel, {400, 420}, Strategy([](const Situation& situation) {
        const double cost = situation.now.half_spread + (1e-4 * situation.instrument);
        REQUIRE(situation.observation[kMarketFeatures + 5] ==
                Approx(std::min(std::log(1 + (50 * cost / situation.now.volatility)) - 1, 2.0))
                    .margin(1e-6));
        return Target();
      })));
}

TEST_CASE("a position is not closed at an old price when the last bar comes after a long halt") {
  std::vector<InstrumentBars> instruments = ragged_instruments();
  Bars& halted = instruments[4].bars;
  halted.erase(halted.end() - 60, halted.end() - 20);
  halted.resize(halted.size() - 19);
  const Panel panel = panel_of(instruments);
  const Backtest result = must(backtest(panel, after_training(panel), buy_and_hold()));
  const auto closed = std::ranges::find_if(result.orders, [](const OrderRecord& order) {
    return order.instrument == 4 && order.liquidation == Liquidation::kEnded;
  });
  REQUIRE(closed != result.orders.end());
  CHECK(closed->price == halted.back().close);
}

}  // namespace
}  // namespace ml::test
