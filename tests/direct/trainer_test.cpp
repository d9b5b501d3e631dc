#include <cmath>

#include <ATen/ATen.h>

#include <ml/base/market/signal/screening.hpp>
#include <ml/core/nn/network.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/direct/trainer.hpp>

#include "direct/start.hpp"
#include "support/devices.hpp"
#include "support/markets.hpp"

namespace ml::direct {
namespace {

using test::market_of;
using test::must;

constexpr Span kTrain{64, 8000};

Market flipping_market(double signal) {
  return market_of(must(synthetic_bars(
                       {.bars = 12'000, .signal = signal, .signal_kind = SignalKind::kRegimeFlip})),
                   {}, kTrain);
}

Policy policy_of(const Trainer& trainer) { return must(policy_in(must(trainer.checkpoint()))); }

double later_sharpe(const Market& market, const auto& strategy) {
  return must(backtest(market, {kTrain.end, market.size()}, strategy))
      .performance.sharpe.value_or(0);
}

TEST_CASE("a policy's outputs are the start's plus the network's") {
  const Market market = flipping_market(0.05);
  const Start start = Start::of(market, kTrain, {});
  const int count = static_cast<int>(start.layer.bias.size());
  REQUIRE(count > 2);
  const int inputs = static_cast<int>(start.inputs.size());
  const Network network(inputs, trunk_stages(inputs, GENERATE_COPY(std::vector{9, count},
                                                                   std::vector{9, 16, 5, count})));
  const at::Tensor parameters = network.initialize(Random(1, Stream::kUser)) / 2;
  PolicyRunner runner =
      must(PolicyRunner::create(start.policy_with(network.policy_stages(parameters))));
  for (std::int64_t bar = 100; bar < 130; ++bar) {
    const std::vector<float> seen = market.copy_observations({bar, bar + 1});
    const at::Tensor row = at::tensor(at::ArrayRef(seen.data(), seen.size()));
    const at::Tensor out =
        network.forward(parameters,
                        row.index_select(0, at::tensor(start.inputs)).unsqueeze(0))[0][0] +
        at::tensor(start.layer.weight).view({count, -1}).mv(row) + at::tensor(start.layer.bias);
    const at::Tensor gated = (out.slice(0, 2, count, 2) * out.slice(0, 3, count, 2).tanh()).sum();
    REQUIRE(runner.scores(seen)[0] ==
            Approx((out[1].exp() * (out[0] + gated)).item<double>()).margin(1e-4));
  }
}

TEST_CASE("before its first update it trades as the regression does") {
  const Market market = flipping_market(0.05);
  const double regression =
      later_sharpe(market, fit_linear(market, kTrain, kScreeningOptions).policy());
  CHECK(regression > 5);
  CHECK(later_sharpe(market, policy_of(must(Trainer::create(market, kTrain, {}, at::kCPU)))) ==
        Approx(regression).epsilon(1e-3));
}

ML_DEVICE_TEST("from a flat start the gradient alone finds a signal that flips") {
  const Market market = flipping_market(0.05);
  const Options options{.objective = GENERATE(Objective::kMeanVariance, Objective::kSharpe),
                        .warm_start = false,
                        .band = 0.05F,
                        .windows = 16,
                        .optimizer = {.learning_rate = 5e-3F, .weight_decay = 1}};
  const Precision precision =
      device.is_cuda() ? GENERATE(Precision::kAuto, Precision::kFp16) : Precision::kAuto;
  Trainer trainer = must(Trainer::create(
      market, kTrain, options, device, {.precision = precision, .planned_steps = 600L * 16 * 128}));
  CHECK(later_sharpe(market, policy_of(trainer)) == 0);
  must(trainer.train(550));
  CHECK(must(trainer.train(50)).at("reward") > 0);
  const double oracle = later_sharpe(
      market, synthetic_oracle({.signal = 0.05, .signal_kind = SignalKind::kRegimeFlip}));
  CHECK(later_sharpe(market, policy_of(trainer)) > 0.75 * oracle);
}

ML_DEVICE_TEST("a seed fixes the weights, also across a saved state") {
  const Market market = flipping_market(0.05);
  const auto start = [&](Path path, std::uint64_t seed) {
    return must(Trainer::create(market, {64, 2000}, {.windows = 4, .window_bars = 20}, device,
                                {.seed = seed, .path = path, .planned_steps = 800}));
  };
  const auto hash_after = [](Trainer& trainer, int iterations) {
    must(trainer.train(iterations));
    return weights_sha256(must(trainer.checkpoint()));
  };
  const auto state_of = [](Trainer& trainer) {
    State state;
    trainer.declare(state);
    return state;
  };
  for (const Path path : test::paths_on(device)) {
    CAPTURE(name_of(path));
    Trainer unbroken = start(path, 1);
    Trainer other = start(path, 2);
    CHECK(hash_after(unbroken, 4) != hash_after(other, 4));
    Checkpoint saved;
    state_of(unbroken).save(saved);
    Trainer resumed = start(path, 1);
    must(state_of(resumed).restore(saved));
    CHECK(hash_after(resumed, 6) == hash_after(unbroken, 6));
  }
}

TEST_CASE("no bar after the training span changes the weights") {
  Bars bars = flipping_market(0.05).bars();
  const auto hash = [&] {
    Trainer trainer = must(Trainer::create(market_of(bars, {}, kTrain), {7000, kTrain.end},
                                           {.windows = 2, .window_bars = 2000}, at::kCPU));
    must(trainer.train(3));
    return weights_sha256(must(trainer.checkpoint()));
  };
  const std::string before = hash();
  const Bars other = flipping_market(0).bars();
  std::copy(other.begin() + kTrain.end, other.end(), bars.begin() + kTrain.end);
  CHECK(hash() == before);
}

TEST_CASE("what direct cannot take is refused by its name") {
  const Market market = flipping_market(0);
  const auto refusal = [&](const Options& options, Span train = {64, 3000}) {
    return message_of(Trainer::create(market, train, options, at::kCPU).status());
  };
  CHECK_THAT(refusal({.trunk = {}}), Catch::Contains("direct.trunk"));
  CHECK_THAT(refusal({.windows = 4096}), Catch::Contains("direct.windows times"));
  CHECK_THAT(refusal({}, {64, 67}), Catch::Contains("at least 4 training bars"));
}

}  // namespace
}  // namespace ml::direct
