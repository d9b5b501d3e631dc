// A portfolio behind the server and the C interface, against the C++ trader.
#include <string>
#include <vector>

#include <ml/runtime/mltrade.h>

#include "infra/serving/server_fixture.hpp"
#include "support/catch.hpp"
#include "support/live_portfolio.hpp"

namespace ml::test {
namespace {

json body_of(std::span<const runtime::SymbolInput> bars,
             std::span<const runtime::SymbolTrade> fills) {
  json body = {{"portfolio", "book"}, {"account", {{"equity", 1e5}, {"fills", json::array()}}}};
  for (const auto& [symbol, input] : bars) {
    const Bar& bar = input.bar;
    body["bars"].push_back({{"symbol", symbol},
                            {"time", format_time(bar.time_ns)},
                            {"open", bar.open},
                            {"high", bar.high},
                            {"low", bar.low},
                            {"close", bar.close},
                            {"volume", bar.volume}});
  }
  for (const auto& [symbol, trade] : fills)
    body["account"]["fills"].push_back(
        {{"symbol", symbol}, {"units", trade.units}, {"price", trade.price}});
  return body;
}

TEST_CASE_METHOD(ServerFixture, "a served portfolio is safe to retry and to restart") {
  const LivePortfolio live;
  must(store.promote(must(store.add(written(live.bundle, "panel"), "panel"))));
  options.bundles = {"panel"};
  options.state_folder = dir.path() / "state";
  runtime::PortfolioTrader expected = must(runtime::PortfolioTrader::create(live.bundle));
  FullFills broker;
  json body;
  for (const int first : {0, 90}) {
    const auto server = must(Server::start(options));
    Client client(*server);
    if (first > 0) CHECK(client.post(body.dump()).body["repeated"] == true);
    CHECK(client.post(request("es", 0).dump()).status == 400);
    for (int time = first; time < first + 90; ++time) {
      const std::vector<runtime::SymbolInput> bars = live.bars_at(time);
      const auto decisions = must(expected.decide(bars, {1e5, broker.fills}));
      body = body_of(bars, broker.fills);
      Reply reply = client.post(body.dump());
      REQUIRE(reply.body["decisions"].size() == decisions.size());
      for (std::size_t at = 0; at < decisions.size(); ++at) {
        const json& answer = reply.body["decisions"][at];
        REQUIRE(answer["symbol"] == decisions[at].symbol);
        REQUIRE(answer["exposure"] == decisions[at].exposure);
        REQUIRE(answer["position"] == decisions[at].position);
      }
      REQUIRE(std::exchange(reply.body["repeated"], true) == false);
      REQUIRE(client.post(body.dump(2)).body == reply.body);
      json other = body;
      other["account"]["equity"] = 5;
      REQUIRE(client.post(other.dump()).status == 422);
      broker.fill(bars, decisions);
    }
  }
  CHECK(broker.count > 20);
}

TEST_CASE_METHOD(RegistryFixture, "a portfolio decides in C as in C++, also after a restart") {
  const LivePortfolio live;
  const std::string folder = written(live.bundle, "panel");
  runtime::PortfolioTrader expected = must(runtime::PortfolioTrader::open(folder));
  mlt_portfolio* portfolio = nullptr;
  REQUIRE(mlt_portfolio_open(folder.c_str(), nullptr, &portfolio) == 0);
  FullFills broker;
  for (int time = 0; time < 200; ++time) {
    const std::vector<runtime::SymbolInput> bars = live.bars_at(time);
    const auto name = [&](std::string_view symbol) {
      return std::ranges::find(live.bundle.symbols, symbol)->c_str();
    };
    std::vector<mlt_symbol_bar> inputs;
    for (const auto& [symbol, input] : bars) {
      const Bar& bar = input.bar;
      inputs.push_back(
          {name(symbol), {bar.time_ns, bar.open, bar.high, bar.low, bar.close, bar.volume}});
    }
    if (time < 80) {
      must(expected.warm_up(bars));
      REQUIRE(mlt_portfolio_warm_up(portfolio, inputs.data(), inputs.size()) == 0);
      continue;
    }
    if (time == 150) {
      std::string state(mlt_portfolio_save(portfolio, nullptr, 0), 0);
      mlt_portfolio_save(portfolio, state.data(), state.size());
      mlt_portfolio_close(portfolio);
      REQUIRE(mlt_portfolio_open(folder.c_str(), nullptr, &portfolio) == 0);
      REQUIRE(mlt_portfolio_restore(portfolio, state.data(), state.size()) == 0);
    }
    std::vector<mlt_symbol_fill> fills;
    fills.reserve(broker.fills.size());
    for (const auto& [symbol, trade] : broker.fills)
      fills.push_back({name(symbol), {trade.units, trade.price}});
    const mlt_portfolio_account account{1e5, fills.data(), fills.size()};
    const mlt_symbol_decision* answers = nullptr;
    std::size_t count = 0;
    REQUIRE(mlt_portfolio_decide(portfolio, inputs.data(), inputs.size(), &account, &answers,
                                 &count) == 0);
    const auto decisions = must(expected.decide(bars, {1e5, broker.fills}));
    REQUIRE(count == decisions.size());
    for (std::size_t at = 0; at < count; ++at) {
      REQUIRE(answers[at].symbol == decisions[at].symbol);
      REQUIRE(answers[at].decision.units == decisions[at].units);
    }
    broker.fill(bars, decisions);
  }
  CHECK(mlt_portfolio_set_limit(portfolio, "account.max_drawdown", "0.1") == 0);
  CHECK(mlt_portfolio_set_limit(portfolio, "costs.impact", "1") == 2);
  mlt_portfolio_close(portfolio);
  CHECK(broker.count > 20);
}

}  // namespace
}  // namespace ml::test
