#include <array>
#include <cmath>
#include <numbers>

#include <ml/base/market/backtest/ensemble.hpp>
#include <ml/base/storage/members.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"
#include "support/policies.hpp"

namespace ml::test {
namespace {

// With a period of 100 bars, and by limit orders.
Strategy wave(double phase) {
  return [phase](const Situation& situation) {
    const double angle = std::numbers::pi * (static_cast<double>(situation.index) + 0.5) / 50;
    return Target{std::sin(angle + phase), OrderType::kLimit};
  };
}

TEST_CASE(
    "an ensemble holds the mean, and keeps its members' order only where they are unanimous") {
  const Market market = market_of(thin_bars(400));
  CHECK(trade_all(market, mean_strategy({wave(0), wave(0), wave(0)})).rows ==
        trade_all(market, wave(0)).rows);
  const Backtest first = trade_all(market, wave(0));
  const Backtest second = trade_all(market, wave(1));
  const Backtest mean = trade_all(market, mean_strategy({wave(0), wave(1)}));
  for (std::size_t at = 0; at < mean.rows.size(); ++at)
    REQUIRE(mean.rows[at].exposure == (first.rows[at].exposure + second.rows[at].exposure) / 2);
  CHECK(std::ranges::count(mean.orders, OrderType::kLimit, &OrderRecord::type) == 0);

  const Strategy broken = [](const Situation&) { return Target{.gain = NAN}; };
  CHECK(trade_all(market, mean_strategy({wave(0), broken})).orders.empty());
}

TEST_CASE("two waves agree as their phases say") {
  const Market market = market_of(thin_bars(400));
  const double phase = std::numbers::pi / 5;
  const Agreement two = must(agreement_of(std::array{wave(0), wave(phase)}, market, {0, 400}));
  CHECK(two.correlation.value_or(0) == Approx(std::cos(phase)));
  CHECK(two.same_side == Approx(0.8));
  CHECK(two.deviation == Approx(std::sin(phase / 2) * 2 / std::numbers::pi).epsilon(0.001));

  const Strategy flat = [](const Situation&) { return Target(); };
  CHECK(must(agreement_of(std::array{wave(0), flat, wave(phase)}, market, {0, 400}))
            .correlation.value_or(0) == Approx(std::cos(phase)));
  CHECK_FALSE(must(agreement_of(std::array{wave(0), flat}, market, {0, 400})).correlation);
}

TEST_CASE("members that are joined come apart as they were") {
  std::vector<Checkpoint> members;
  members.reserve(12);
  for (std::uint64_t seed = 0; seed < 12; ++seed)
    members.push_back(to_checkpoint(seed % 2 == 0 ? gated_policy(48, {}, seed)
                                                  : random_policy(market_heads().front(), seed)));
  Checkpoint all = must(decode_checkpoint(must(encode_checkpoint(join_members(members)))));
  CHECK((must(members_of(all)) == members));
  CHECK((join_members({members.data(), 1}) == members.front()));
  CHECK_THAT(message_of(policy_in(all).status()), Catch::Contains("policies_in"));
  for (const char* size : {"13", "0", "-1", "100000000", "many"}) {
    all.metadata["ensemble.size"] = size;
    CHECK(kind_of(policies_in(all).status()) == ErrorKind::kCheckpoint);
  }
}

}  // namespace
}  // namespace ml::test
