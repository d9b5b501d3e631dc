// Bundles of screened markets, and with slow returns.
#include <array>

#include <ml/base/storage/members.hpp>
#include <ml/runtime/trader.hpp>

#include "runtime/allocations.hpp"
#include "support/bundles.hpp"
#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

// Each order is filled at the close at which it is given.
struct Desk {
  double decide(const Bar& bar) {
    const runtime::Decision decision = must(trader.decide({bar}, {1e5, {&fill, 1}}));
    fill = {decision.units, bar.close};
    return decision.exposure;
  }

  runtime::Trader trader;
  runtime::Trade fill;
};

TEST_CASE("in a vote each bundle sees what it learned on, whichever comes first") {
  const Market all = market_of(thin_bars(600));
  const Market screened = all.hiding(std::array{0, 1}).with_signal({.strength = 0.1});
  const bool screened_leads = GENERATE(false, true);
  const Policy policy = random_policy(market_heads().front(), 1);
  const std::array bundles = {bundle_of(policy, screened_leads ? screened : all),
                              bundle_of(policy, screened_leads ? all : screened)};
  Desk both{must(runtime::Trader::create(bundles, {.weights = {1, 1000}}))};
  Desk first{must(runtime::Trader::create({bundles.data(), 1}))};
  Desk second{must(runtime::Trader::create({&bundles[1], 1}))};
  int differences = 0;
  for (const Bar& bar : all.bars()) {
    const double exposure = second.decide(bar);
    REQUIRE(both.decide(bar) == exposure);
    differences += first.decide(bar) == exposure ? 0 : 1;
  }
  CHECK(differences > 10);
}

TEST_CASE(
    "an ensemble with slow returns waits for their window, survives a restart, and allocates "
    "nothing") {
  const Market market = market_of(thin_bars(500), {.features = {.returns_over = {200}}});
  runtime::Bundle bundle = bundle_of(gated_policy(56), market);
  bundle.weights = join_members(std::array{bundle.weights, to_checkpoint(gated_policy(56, {}, 1))});
  Desk unbroken{must(runtime::Trader::create({&bundle, 1}))};
  Desk restarted = unbroken;
  for (std::int64_t bar = 0; bar < market.size(); ++bar) {
    if (bar == 250) must(restarted.trader.restore(unbroken.trader.save()));
    const auto before = allocations();
    restarted.fill = unbroken.fill;
    const double exposure = unbroken.decide(market.bars()[bar]);
    const auto after = allocations();
    REQUIRE(after == before);
    REQUIRE((exposure != 0) == (bar >= 200));
    if (bar >= 250) REQUIRE(restarted.decide(market.bars()[bar]) == exposure);
  }
}

}  // namespace
}  // namespace ml::test
