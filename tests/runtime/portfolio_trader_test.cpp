// A portfolio's bundle takes its backtest's decisions, and survives a restart.
#include <algorithm>
#include <vector>

#include <ml/runtime/paper_portfolio.hpp>

#include "support/catch.hpp"
#include "support/live_portfolio.hpp"

namespace ml::test {
namespace {

TEST_CASE("a paper portfolio takes the decisions of the backtest, with bars missing") {
  const LivePortfolio live(GENERATE(
      MarketOptions{},
      MarketOptions{.account = {.max_daily_loss = 0.0005, .max_gross = 0.1, .max_net = 0.03},
                    .instrument = {.lot = 1}},
      MarketOptions{.sizing = {.portfolio_volatility = 0.1, .top_k = 2}}));
  const Span span = after_training(live.panel);
  const Backtest expected = must(backtest(live.panel, span, live.policy));
  REQUIRE(expected.performance.trades > 100);
  const runtime::Bundle bundle = must(runtime::unpack(must(runtime::pack(live.bundle))));
  runtime::PaperPortfolio paper(must(runtime::PortfolioTrader::create(bundle, {.guards = false})),
                                bundle);
  for (std::int64_t time = 0; time < span.begin; ++time) must(paper.warm_up(live.bars_at(time)));
  std::size_t compared = 0;
  for (std::int64_t time = span.begin; time < span.end; ++time) {
    const std::int64_t time_ns = live.panel.bars()[time].time_ns;
    const std::vector<runtime::SymbolInput> bars = live.bars_at(time);
    const std::vector<runtime::SymbolDecision> decisions = must(paper.decide(bars));
    REQUIRE(paper.equity() == Approx(expected.rows[time - span.begin].equity).epsilon(1e-9));
    for (const runtime::SymbolDecision& decision : std::span(decisions).first(bars.size())) {
      const auto& rows =
          std::ranges::find(expected.instruments, decision.symbol, &InstrumentRecord::symbol)->rows;
      const auto row = std::ranges::find(rows, time_ns, &InstrumentRow::time_ns);
      REQUIRE(decision.exposure == Approx(row == rows.end() ? 0 : row->exposure).margin(1e-7));
      compared += row == rows.end() ? 0 : 1;
      if (time_ns == rows.back().time_ns) paper.end(decision.symbol);
    }
  }
  CHECK(compared > 1400);
}

TEST_CASE("a portfolio goes on from a saved state, and a refused call changes nothing") {
  const LivePortfolio live({.sizing = {.portfolio_volatility = 0.1}});
  runtime::PortfolioTrader unbroken = must(runtime::PortfolioTrader::create(live.bundle));
  const runtime::PortfolioTrader fresh = unbroken;
  runtime::PortfolioTrader restarted = fresh;
  FullFills broker;
  for (std::int64_t time = 0; time < live.panel.size(); ++time) {
    std::vector<runtime::SymbolInput> bars = live.bars_at(time);
    if (time % 37 == 1) {
      const std::string state = restarted.save();
      std::vector<runtime::SymbolInput> twice = bars;
      twice.push_back(bars.front());
      REQUIRE_FALSE(restarted.decide(twice, {1e5}).ok());
      REQUIRE_FALSE(restarted.decide(live.bars_at(time - 1), {1e5}).ok());
      REQUIRE_FALSE(restarted.restore(state.substr(0, state.size() / 2)).ok());
      REQUIRE(restarted.save() == state);
      restarted = fresh;
      must(restarted.restore(state));
    }
    const runtime::PortfolioAccount account{1e5 + (100.0 * (time % 7)), broker.fills};
    const auto decisions = must(unbroken.decide(bars, account));
    REQUIRE(must(restarted.decide(bars, account)) == decisions);
    broker.fill(bars, decisions);
  }
  CHECK(broker.count > 100);
}

TEST_CASE("a deposit, or an equity that was mistyped once, is not taken for volatility") {
  const LivePortfolio live({.sizing = {.portfolio_volatility = 0.1}});
  // The gross exposure over the 20 times after the equity was changed for `times`.
  const auto gross_after = [&](double factor, int times) {
    runtime::PortfolioTrader trader = must(runtime::PortfolioTrader::create(live.bundle));
    FullFills broker;
    double gross = 0;
    for (int time = 0; time < 225; ++time) {
      const std::vector<runtime::SymbolInput> bars = live.bars_at(time);
      const double equity = time >= 200 && time < 200 + times ? factor * 1e5 : 1e5;
      const auto decisions = must(trader.decide(bars, {equity, broker.fills}));
      broker.fill(bars, decisions);
      for (const auto& decision : decisions) gross += time < 205 ? 0 : std::abs(decision.exposure);
    }
    return gross;
  };
  const double usual = gross_after(1, 0);
  REQUIRE(usual > 1);
  CHECK(gross_after(1.25, 1000) == Approx(usual).epsilon(0.1));
  CHECK(gross_after(0.5, 1) == Approx(usual).epsilon(0.1));
}

TEST_CASE("a position that the broker's list leaves out is a mismatch") {
  const LivePortfolio live;
  runtime::PortfolioTrader holding = must(runtime::PortfolioTrader::create(live.bundle));
  const std::vector<runtime::SymbolInput> first = {live.bars_at(0).front()};
  const std::vector<runtime::SymbolInput> second = {live.bars_at(1).front()};
  const runtime::SymbolPosition held{"S001", 5};
  const runtime::SymbolPosition other{"S002", 0};
  must(holding.decide(first, {.equity = 1e5, .positions = std::span(&held, 1)}));
  const auto distrust = [&](std::optional<std::span<const runtime::SymbolPosition>> positions) {
    runtime::PortfolioTrader trader = holding;
    return must(trader.decide(second, {.equity = 1e5, .positions = positions}))[0].distrust;
  };
  CHECK(distrust(std::nullopt) == runtime::Distrust::kNone);
  CHECK(distrust(std::span(&held, 1)) == runtime::Distrust::kNone);
  CHECK(distrust(std::span(&other, 1)) == runtime::Distrust::kPositionMismatch);
  CHECK(distrust(std::span(&other, 0)) == runtime::Distrust::kPositionMismatch);
}

TEST_CASE("a position that was closed by force still counts at its bar's worst price") {
  const LivePortfolio live({.account = {.max_drawdown = 0.01}});
  runtime::PortfolioTrader trader = must(runtime::PortfolioTrader::create(live.bundle));
  const std::vector<runtime::SymbolInput> first = {live.bars_at(0).front()};
  const std::vector<runtime::SymbolInput> second = {live.bars_at(1).front()};
  const Bar& bar = second[0].input.bar;
  const double units = 2000 / (bar.close - bar.low);
  const runtime::SymbolTrade bought{"S001", {units, first[0].input.bar.close}};
  const runtime::SymbolTrade sold{"S001", {-units, bar.close, /*forced=*/true}};
  must(trader.decide(first, {1e5, {&bought, 1}}));
  CHECK(must(trader.decide(second, {1e5, {&sold, 1}}))[0].standing == runtime::Standing::kHalted);
}

TEST_CASE("a trader of one instrument refuses a portfolio's bundle") {
  const LivePortfolio live;
  CHECK_THAT(message_of(runtime::Trader::create({&live.bundle, 1}).status()),
             Catch::Contains("portfolio"));
}

}  // namespace
}  // namespace ml::test
