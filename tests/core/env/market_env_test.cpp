#include <algorithm>
#include <array>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/env/market_env.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/markets.hpp"
#include "support/panels.hpp"

namespace ml {
namespace {

using test::market_of;
using test::must;
using test::thin_bars;

std::shared_ptr<MarketEnv> env_of(const Market& market, const MarketEnvOptions& options,
                                  Device device) {
  return must(MarketEnv::create(market, {kWarmupBars, market.size()}, options, device));
}

void step_at_random(Environment& env, int step) {
  const Random random(3, Stream::kUser);
  std::vector<int> actions;
  actions.reserve(3 * env.spec().count);
  for (int i = 0; i < 3 * env.spec().count; ++i) {
    actions.push_back(static_cast<int>(random.below(kActionBranches.at(i % 3), step, i)));
  }
  env.buffers().action.copy_(at::tensor(actions).view({-1, 3}));
  env.step();
}

// All that the environments show, on the CPU: [count, everything].
at::Tensor shown(const Environment& env) {
  const EnvBuffers& io = env.buffers();
  std::vector<at::Tensor> parts;
  for (const at::Tensor& part :
       {io.observation, io.mask, io.regime, io.reward, io.terminated, io.truncated,
        io.final_observation, io.final_mask, io.final_regime}) {
    parts.push_back(part.cpu().to(at::kFloat).view({env.spec().count, -1}));
  }
  return at::cat(parts, 1);
}

ML_DEVICE_TEST("an episode in fp32 follows the fp64 backtest") {
  const MarketOptions options = GENERATE(
      MarketOptions{}, test::real_account(),
      MarketOptions{.account = {.leverage = 2, .allow_short = false, .max_drawdown = 0.02},
                    .instrument = {.multiplier = 5, .lot = 1, .tick = 0.01},
                    .reward = {.kind = RewardKind::kDifferentialSharpe, .drawdown_penalty = 1}});
  const Market market = market_of(thin_bars(kWarmupBars + 301), options);
  std::vector<at::Tensor> observations;
  std::vector<at::Tensor> masks;
  std::vector<FactoredAction> actions;
  const auto record = [&](const Situation& situation) {
    observations.push_back(
        at::tensor(std::vector(situation.observation.begin(), situation.observation.end())));
    situation.mask.write(
        masks.emplace_back(at::empty({kMaskSize}, at::kByte)).data_ptr<std::uint8_t>());
    return actions.emplace_back(test::any_action(2)(situation));
  };
  const Backtest expected = must(backtest(market, {kWarmupBars, market.size()}, record, 9));
  REQUIRE(expected.performance.trades > 20);
  if (options.account.max_daily_loss) {
    const auto rearmed = [](const BacktestRow& row, const BacktestRow& next) {
      return row.halted && !next.halted;
    };
    REQUIRE(std::ranges::adjacent_find(expected.rows, rearmed) != expected.rows.end());
    REQUIRE(expected.profit.carry != 0);
    REQUIRE(std::ranges::any_of(expected.orders, &OrderRecord::expired));
  }

  const auto env = env_of(market, {.count = 1, .seed = 9}, device);
  const EnvBuffers& io = env->buffers();
  for (int step = 0; step < 300; ++step) {
    INFO("step " << step);
    REQUIRE(at::allclose(io.observation[0].cpu(), observations[step], 0, 1e-3));
    REQUIRE(io.mask[0].cpu().equal(masks[step]));
    REQUIRE(io.regime.item<int>() == static_cast<int>(market.columns()[kWarmupBars + step].regime));
    const int index = actions[step].index();
    io.action.copy_(at::tensor({index / 9, index / 3 % 3, index % 3}, at::kInt));
    env->step();
    REQUIRE(io.reward.item<double>() == Approx(expected.rows[step + 1].reward).margin(1e-3));
    REQUIRE(at::allclose(io.final_observation[0].cpu(), observations[step + 1], 0, 1e-3));
    REQUIRE(io.final_mask[0].cpu().equal(masks[step + 1]));
    REQUIRE(io.truncated.item<bool>() == (step == 299));
  }
  CHECK(io.observation[0].cpu().equal(observations[0]));  // the only start that this span has
}

ML_DEVICE_TEST("a reset environment equals a new one, and another seed does not") {
  const Market market = market_of(thin_bars(500), GENERATE(MarketOptions{}, test::real_account()));
  const auto used = env_of(market, {.count = 21, .episode_bars = 7}, device);
  for (int step = 0; step < 21; ++step) step_at_random(*used, 100 + step);
  (*used).reset();
  const auto fresh = env_of(market, {.count = 21, .episode_bars = 7}, device);
  CHECK_FALSE(shown(*env_of(market, {.count = 21, .episode_bars = 7, .seed = 1}, device))
                  .equal(shown(*fresh)));
  for (int step = 0; step < 20; ++step) {
    REQUIRE(shown(*used).equal(shown(*fresh)));
    step_at_random(*used, step);
    step_at_random(*fresh, step);
  }
}

ML_DEVICE_TEST("episodes start anywhere in the span and never leave it") {
  // The user's own column holds the bar's index.
  const Bars bars = thin_bars(40);
  FeatureTable table{
      .width = 43, .values = std::vector<float>(40UL * 43), .regimes = std::vector<Regime>(40)};
  for (int bar = 0; bar < 40; ++bar) table.values[(43 * bar) + 42] = static_cast<float>(bar);
  const MarketFit fit{{std::vector(43, 0.0F), std::vector(43, 0.125F)}, 0, 1e-3};
  const Market market = must(Market::create(bars, table, {}, fit));
  const auto env =
      must(MarketEnv::create(market, {10, 30}, {.count = 333, .episode_bars = 4}, device));
  const auto bar_in = [](const at::Tensor& observation) {
    return observation.select(1, 48).cpu() * 8;
  };

  for (int episode = 0; episode < 3; ++episode) {
    const at::Tensor starts = bar_in(env->buffers().observation);
    CHECK(std::get<0>(at::_unique(starts)).equal(at::arange(10, 26, at::kFloat)));
    for (int step = 1; step <= 4; ++step) {
      step_at_random(*env, step);
      CHECK(bar_in(env->buffers().final_observation).equal(starts + step));
      CHECK(env->buffers().truncated.sum().item<int>() == (step == 4 ? 333 : 0));
    }
    CHECK_FALSE(bar_in(env->buffers().observation).equal(starts));
  }
}

ML_DEVICE_TEST("ruin terminates an episode with a finite reward, and a new one starts flat") {
  const Market market =
      market_of(must(synthetic_bars(test::strong({.bars = 500}))), {.account = {.leverage = 1000}});
  const auto env = env_of(market, {.count = 64}, device);
  const EnvBuffers& io = env->buffers();
  int ruins = 0;
  for (int step = 0; step < 20; ++step) {
    step_at_random(*env, step);
    const at::Tensor ruined = io.terminated.to(at::kBool);
    ruins += ruined.sum().item<int>();
    REQUIRE(shown(*env).isfinite().all().item<bool>());
    REQUIRE((io.reward.index({ruined}) < 0).all().item<bool>());
    REQUIRE_FALSE(io.observation.index({ruined})
                      .narrow(1, kMarketFeatures, kAccountFeatures)
                      .any()
                      .item<bool>());
  }
  CHECK(ruins > 64);
}

ML_DEVICE_TEST("in a million draws every branch has a legal action, and no masked one is taken") {
  MarketOptions options{.account = {.allow_short = false, .max_position = 700}};
  (GENERATE(true, false) ? options.account.max_drawdown : options.account.max_daily_loss) = 0.005;
  const auto env = env_of(market_of(must(synthetic_bars(test::strong({.bars = 1000}))), options),
                          {.count = 8192, .episode_bars = 50}, device);
  const EnvBuffers& io = env->buffers();
  std::int64_t halted = 0;
  for (int step = 0; step < 125; ++step) {
    const at::Tensor must_go_flat = io.mask.narrow(1, 0, kExposures).sum(1) == 1;
    halted += must_go_flat.sum().item<std::int64_t>();
    for (const at::Tensor& branch : io.mask.split_with_sizes({5, 3, 3}, 1)) {
      REQUIRE(branch.any(1).all().item<bool>());
    }
    step_at_random(*env, step);
    const at::Tensor exposure = io.final_observation.select(1, kMarketFeatures);
    REQUIRE(exposure.min().item<float>() == 0);
    REQUIRE(exposure.max().item<float>() < 0.6);
    REQUIRE_FALSE((must_go_flat & (exposure != 0)).any().item<bool>());
  }
  CHECK(halted > 10'000);
}

TEST_CASE("training sees nothing of the bars after its span") {
  Bars bars = thin_bars(400);
  const Span train = must(split_bars(400)).train;
  const auto env_on = [&train](const Bars& data) {
    return must(MarketEnv::create(must(Market::create(data, {}, train)), train,
                                  {.count = 512, .episode_bars = 16}, at::kCPU));
  };
  const auto plain = env_on(bars);
  for (Bar& bar : std::span(bars).subspan(train.end)) {
    for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close}) *price *= 1000;
  }
  const auto changed = env_on(bars);
  for (int step = 0; step < 40; ++step) {
    step_at_random(*plain, step);
    step_at_random(*changed, step);
    REQUIRE(shown(*plain).equal(shown(*changed)));
  }
}

TEST_CASE("CPU and GPU environments agree step for step", "[gpu]") {
  const Market market =
      market_of(thin_bars(2000),
                GENERATE(MarketOptions{.account = {.max_drawdown = 0.01}}, test::real_account()));
  const MarketEnvOptions options{.count = 301, .episode_bars = 30};
  const auto cpu = env_of(market, options, at::kCPU);
  const auto gpu = env_of(market, options, Device(at::kCUDA, 0));
  // Rounding can tip a fill that is right at its threshold, and that account then goes its own way.
  at::Tensor parted = at::zeros({options.count}, at::kBool);
  for (int step = 0; step < 100; ++step) {
    step_at_random(*cpu, step);
    step_at_random(*gpu, step);
    parted |= ~at::isclose(shown(*cpu), shown(*gpu), 0, 1e-3).all(1);
  }
  CHECK(parted.sum().item<int>() <= 2);
}

TEST_CASE("an environment is made from bars alone, and refuses what it cannot run") {
  const auto env = must(MarketEnv::create(thin_bars(200), {.count = 1024}, at::kCPU));
  CHECK(env->buffers().observation.sizes() == at::IntArrayRef{1024, 48});
  CHECK(env->spec().branches == std::vector{5, 3, 3});
  CHECK(env->spec().typical_reward == Approx(1));

  const auto refusal = [](int bars, const MarketEnvOptions& options) {
    return kind_of(MarketEnv::create(thin_bars(bars), options, at::kCPU).status());
  };
  CHECK(refusal(10, {}) == ErrorKind::kData);
  CHECK(refusal(200, {.count = 0}) == ErrorKind::kConfiguration);
  CHECK(refusal(200, {.episode_bars = 0}) == ErrorKind::kConfiguration);
}

ML_DEVICE_TEST("with the router an action is an exposure, placed as a backtest places it") {
  const Market market =
      market_of(thin_bars(kWarmupBars + 101), {.account = {.allow_short = false}});
  const auto exposure_at = [](std::int64_t step) {
    return static_cast<int>(step * 7 % 11 % kExposures);
  };
  const auto routed = [&](const Situation& situation) {
    const FactoredAction wanted{static_cast<Exposure>(exposure_at(situation.index - kWarmupBars))};
    return situation.route(situation.mask.nearest_legal(wanted).exposure);
  };
  const Backtest expected = must(backtest(market, {kWarmupBars, market.size()}, routed));
  const auto env = env_of(market, {.count = 3, .router = true}, device);
  REQUIRE(env->spec().branches == std::vector{kExposures});
  const EnvBuffers& io = env->buffers();
  for (int step = 0; step < 100; ++step) {
    REQUIRE(io.mask[2].cpu().equal(at::tensor({0, 0, 1, 1, 1}).to(at::kByte)));
    io.action.fill_(exposure_at(step));
    env->step();
    REQUIRE(io.reward[0].item<double>() == Approx(expected.rows[step + 1].reward).margin(2e-3));
    REQUIRE(io.final_regime[0].item<int>() ==
            static_cast<int>(market.columns()[kWarmupBars + step + 1].regime));
  }
}

ML_DEVICE_TEST("the cost ramp leads the reward from that of a free market to what is earned") {
  const auto flipping = [&](const CostOptions& costs, std::int64_t planned_steps) {
    const Market market =
        market_of(thin_bars(kWarmupBars + 101), {.account = {.equity = 100}, .costs = costs});
    const auto env =
        env_of(market, {.count = 2, .cost_ramp = 0.5, .planned_steps = planned_steps}, device);
    std::vector<at::Tensor> steps;
    for (int step = 0; step < 20; ++step) {
      env->buffers().action.select(1, 0).fill_(step % 2 * 4);
      env->step();
      steps.push_back(at::stack({env->buffers().reward[0], env->buffers().earned[0]}).cpu());
    }
    return at::stack(steps, 1);
  };
  const at::Tensor free = flipping({.spread_bps = 0, .taker_fee_bps = 0, .impact = 0}, 0)[0];
  const at::Tensor real = flipping({}, 0)[0];
  const at::Tensor ramped = flipping({}, 40);
  CHECK(ramped[1].equal(real));
  REQUIRE((free - real).min().item<double>() > 0.05);
  CHECK(
      (ramped[0] - free.lerp(real, (at::arange(20) / 10).clamp_max(1))).abs().max().item<double>() <
      5e-3);
}

ML_DEVICE_TEST("a pooled episode keeps to one instrument and its costs, within the span") {
  // The user's own column holds the instrument's place, and only the fifth pays no fee.
  std::vector<InstrumentBars> instruments = test::ragged_instruments();
  InstrumentTable terms;
  for (InstrumentBars& own : instruments) {
    const auto place = static_cast<double>(terms.size());
    own.extra_features = {{"place", std::vector(own.bars.size(), place)}};
    terms[own.symbol] = {{"costs.taker_fee_bps", place == 4 ? "0" : "1000"}};
  }
  const Panel panel =
      test::panel_of(instruments, {.instruments = std::make_shared<const InstrumentTable>(terms)});
  const auto env = must(MarketEnv::create(
      panel, test::kPanelTraining, {.count = 500, .episode_bars = 9, .router = true}, device));
  const EnvBuffers& io = env->buffers();
  const auto place_in = [](const at::Tensor& seen) {
    return seen.select(1, kMarketFeatures + kAccountFeatures).cpu().clone();
  };
  for (int episode = 0; episode < 3; ++episode) {
    const at::Tensor places = place_in(io.observation);
    const at::Tensor seen = std::get<0>(at::_unique(places));
    REQUIRE(seen.numel() == 5);  // the one that starts late has no training bars
    at::Tensor earned = at::zeros({500});
    for (int step = 0; step < 9; ++step) {
      io.action.fill_(step % 2 * 4);
      env->step();
      earned += io.earned.cpu();
      REQUIRE(place_in(io.final_observation).equal(places));
    }
    REQUIRE(io.truncated.all().item<bool>());
    const at::Tensor is_free = places == seen[3];
    CHECK(earned.index({is_free}).min().item<float>() >
          earned.index({~is_free}).max().item<float>());
  }
}

TEST_CASE("pooled training sees nothing of any instrument after its span") {
  std::vector<InstrumentBars> instruments = test::ragged_instruments();
  const auto env = [&instruments] {
    return must(MarketEnv::create(test::panel_of(instruments), test::kPanelTraining,
                                  {.count = 512, .episode_bars = 16}, at::kCPU));
  };
  const auto plain = env();
  const std::int64_t end_ns = instruments.front().bars[test::kPanelTraining.end].time_ns;
  for (InstrumentBars& own : instruments) {
    for (Bar& bar : own.bars) {
      for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close})
        *price *= bar.time_ns >= end_ns ? 1000 : 1;
    }
  }
  const auto changed = env();
  for (int step = 0; step < 40; ++step) {
    step_at_random(*plain, step);
    step_at_random(*changed, step);
    REQUIRE(shown(*plain).equal(shown(*changed)));
  }
}

}  // namespace
}  // namespace ml
