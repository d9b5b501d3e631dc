#include <ATen/ATen.h>

#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/base/storage/members.hpp>
#include <ml/core/env/market_env.hpp>
#include <ml/core/models/forecaster.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/prediction/engine.hpp>

#include "support/devices.hpp"
#include "support/markets.hpp"
#include "support/policies.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

at::Tensor uniform(at::IntArrayRef shape, std::uint64_t draw) {
  return random_uniform(shape, -2, 2, Random(3, Stream::kUser), draw);
}

void load(InferenceEngine& engine, const at::Tensor& rows) {
  for (int row = 0; row < rows.size(0); ++row) {
    std::copy_n(rows[row].data_ptr<float>(), rows.size(1), engine.observation(row).begin());
  }
}

RowContext context_of(int row) {
  return {.mask = {.lowest = static_cast<Exposure>(row % 3),
                   .highest = static_cast<Exposure>(2 + (row / 3 % 3)),
                   .market_only = row % 5 == 0},
          .regime = static_cast<Regime>(row / 9 % 3),
          .is_active = row % 7 != 0};
}

ML_DEVICE_TEST("the engine gives each instrument the action that it would get alone") {
  constexpr int kInstruments = 301;
  const PolicyHead head = GENERATE(from_range(market_heads()));
  const Policy policy = random_policy(head, 1, 48, GENERATE(32, 13));
  const auto model = must(load_agent(agent_checkpoint("any", policy, 0)));
  EngineOptions options{.instruments = kInstruments,
                        .profile = EngineProfile::kLatency,
                        .precision = Precision::kFp32};
  InferenceEngine all = must(InferenceEngine::create(*model, device, options));
  options.top = 10;
  InferenceEngine best = must(InferenceEngine::create(*model, device, options));
  PolicyRunner runner = must(PolicyRunner::create(policy));

  for (const int count : {kInstruments, 9, 100}) {
    const at::Tensor rows = uniform({kInstruments, 48}, count);
    rows[5][3] = NAN;
    for (InferenceEngine* engine : {&all, &best}) {
      load(*engine, rows);
      for (int row = 0; row < kInstruments; ++row) engine->context(row) = context_of(row);
    }
    const auto scored = must(all.run(count));
    REQUIRE(std::ssize(scored) == count);
    std::vector<Scored> ranked;
    for (const auto& [row, target] : scored) {
      const RowContext context = context_of(row);
      REQUIRE(std::isnan(target.gain) == (!context.is_active || row == 5));
      if (std::isnan(target.gain)) continue;
      std::array<std::uint8_t, kMaskSize> mask{};
      std::array chosen = {0, 0, 1};
      context.mask.write(mask.data());
      const std::span observation(rows[row].data_ptr<float>(), 48);
      runner.act(observation, std::span(mask).first(head.branches.size() == 1 ? 5 : 11),
                 std::span(chosen).first(head.branches.size()), context.regime);
      REQUIRE(target.nearest_action() ==
              FactoredAction::from_branches(chosen[0], chosen[1], chosen[2]));
      const Target alone = target_from(runner.scores(observation, context.regime).data(),
                                       must(layout_of(head)), context.mask);
      REQUIRE(target.gain == Approx(alone.gain).margin(1e-4));
      REQUIRE(target.confidence == Approx(alone.confidence).margin(1e-4));
      ranked.push_back({row, target});
    }
    std::ranges::stable_sort(ranked, std::greater(),
                             [](const Scored& row) { return row.target.gain; });
    ranked.resize(std::min<std::size_t>(ranked.size(), 10));
    CHECK(std::ranges::equal(must(best.run(count)), ranked, {}, &Scored::instrument,
                             &Scored::instrument));
  }
  const EngineHealth health = best.health();
  CHECK(health.calls == 3);
  CHECK(health.non_finite_rows == 3);
  CHECK((0 < health.p50_us && health.p50_us <= health.p99_us && health.p99_us <= health.max_us));
  CHECK(kind_of(all.run(kInstruments + 1).status()) == ErrorKind::kInference);
}

ML_DEVICE_TEST("the engine gives an ensemble the mean of its members' targets") {
  const at::Tensor rows = uniform({100, 48}, 2);
  rows[5][3] = NAN;
  const auto targets_of = [&](const Checkpoint& checkpoint) {
    InferenceEngine engine =
        must(InferenceEngine::create(*must(load_members(checkpoint, load_agent)), device,
                                     {.instruments = 100, .precision = Precision::kFp32}));
    load(engine, rows);
    const auto scored = must(engine.run(90));
    return std::vector(scored.begin(), scored.end());
  };
  const std::array members = {agent_checkpoint("any", random_policy(market_heads().front(), 1), 0),
                              agent_checkpoint("any", gated_policy(48), 0)};
  const auto first = targets_of(members[0]);
  const auto second = targets_of(members[1]);
  for (const auto& [row, target] : targets_of(join_members(members))) {
    REQUIRE(std::isnan(target.gain) == (row == 5));
    REQUIRE(target.exposure == (first[row].target.exposure + second[row].target.exposure) / 2);
  }
}

ML_DEVICE_TEST("the engine gives an exposure policy's output, scaled, banded and within the mask") {
  const Policy policy = gated_policy(48, {0.125F, 0.01F});
  const PolicyLayer& layer = policy.stages[0][0];
  const auto model = must(load_agent(agent_checkpoint("linear", policy, 0)));
  InferenceEngine engine = must(
      InferenceEngine::create(*model, device, {.instruments = 100, .precision = Precision::kFp32}));
  const at::Tensor rows = uniform({100, 48}, 2);
  load(engine, rows);
  for (int row = 0; row < 100; ++row) {
    engine.context(row) = {.mask = {Exposure::kHalfShort}, .volatility = 0.02F, .held = 0.25F};
  }
  const auto ranked = must(engine.run(100));
  for (const auto& [row, target] : ranked) {
    const at::Tensor out =
        at::tensor(layer.weight).view({6, 48}).mv(rows[row]) + at::tensor(layer.bias);
    const at::Tensor score =
        out[1].exp() * (out[0] + out[2] * out[3].tanh() + out[4] * out[5].tanh());
    const double wanted = score.item<double>() / 2;
    const double edge = std::clamp(0.25, wanted - 0.125, wanted + 0.125);
    CHECK(target.exposure == Approx(std::clamp(edge, -0.5, 1.0)).margin(1e-5));
    CHECK(target.gain == Approx(wanted * std::clamp(wanted, -0.5, 1.0)).margin(1e-5));
  }
}

ML_DEVICE_TEST("in bf16 the engine's gains stay near those of fp32") {
  const auto model =
      must(load_agent(agent_checkpoint("any", random_policy(market_heads()[2], 1, 48, 128), 0)));
  std::vector<at::Tensor> gains;
  for (const Precision precision : {Precision::kBf16, Precision::kFp32}) {
    InferenceEngine engine = must(
        InferenceEngine::create(*model, device, {.instruments = 1000, .precision = precision}));
    load(engine, uniform({1000, 48}, 0));
    std::vector<float> own;
    const auto ranked = must(engine.run(1000));
    for (const Scored& row : ranked) own.push_back(row.target.gain);
    gains.push_back(at::tensor(own));
  }
  CHECK(relative_error(gains[0], gains[1]) < 0.02);
}

ML_DEVICE_TEST("a forecaster's state moves on only for instruments with a good, new row") {
  const std::string name =
      GENERATE("gated-deltanet", "mamba2", "xlstm", "cfc", "tcn", "dlinear", "tft");
  CAPTURE(name);
  const ModelEntry entry = must(default_catalog().find(name));
  const auto recipe = entry.make_recipe(Domain::kMarket);
  const auto trainer =
      must(recipe->make_trainer({.series = {uniform({300, 42}, 0), uniform({300, 1}, 1)}}, {}));
  must(trainer->train(1));
  const auto model = must(entry.load(must(trainer->checkpoint())));
  const Forecaster& alone = *must(expect_model<Forecaster>(*model));
  InferenceEngine engine = must(InferenceEngine::create(*model, device, {.instruments = 3}));
  std::vector<ForecastState> states = {alone.start(1), alone.start(1), alone.start(1)};
  for (int bar = 0; bar < 6; ++bar) {
    const at::Tensor rows = uniform({3, 42}, 2 + bar);
    if (bar == 2) rows[2][0] = INFINITY;
    load(engine, rows);
    engine.context(1).is_active = bar % 2 == 1;
    const auto ranked = must(engine.run(3));
    for (const auto& [row, target] : ranked) {
      REQUIRE(std::isnan(target.gain) == ((row == 1 && bar % 2 == 0) || (row == 2 && bar == 2)));
      if (std::isnan(target.gain)) continue;
      const at::Tensor made = must(alone.advance(rows[row].view({1, 1, 42}), states[row]));
      CHECK(target.gain * target.exposure ==
            Approx(made.select(-1, alone.shape().point()).sum().item<double>()).margin(2e-3));
    }
  }
}

TEST_CASE("a model's strategy gives each instrument of a batch the target that it gets alone") {
  const std::string name = GENERATE("ppo", "gated-deltanet", "tcn");
  CAPTURE(name);
  const Market market = market_of(thin_bars(400), {.costs = kNoCosts});
  const ModelEntry entry = must(default_catalog().find(name));
  const TrainingData data{
      .environment = must(MarketEnv::create(market, {0, 400}, {.count = 16}, at::kCPU)),
      .series = {uniform({300, 42}, 0), uniform({300, 1}, 1)}};
  const auto trainer = must(entry.make_recipe(Domain::kMarket)->make_trainer(data, {}));
  must(trainer->train(1));
  const Strategy together =
      must(must(entry.load(must(trainer->checkpoint())))->strategy({market.fit()}));
  std::vector alone(2, together);

  const Rules<double> rules = market.rules();
  const auto account = AccountState<double>::with_equity(rules.first_equity);
  const PositionState<double> position;
  std::array<std::vector<float>, 2> seen;
  const auto at = [&](std::int64_t bar, int instrument) {
    return Situation{bar,
                     {},
                     seen.at(instrument) = market.copy_observations({bar, bar + 1}),
                     {},
                     rules,
                     account,
                     position,
                     market.columns()[bar],
                     instrument};
  };
  for (int bar = 100; bar < 110; ++bar) {
    const std::array situations = {at(bar, 0), at(bar + 200, 1)};
    std::array<Target, 2> targets;
    together.decide(situations, targets);
    CHECK(targets[0].confidence != targets[1].confidence);
    for (const int instrument : {0, 1}) {
      const Target own = alone[instrument].decide(situations.at(instrument));
      CHECK(targets.at(instrument).exposure == own.exposure);
      CHECK(targets.at(instrument).confidence == Approx(own.confidence).margin(1e-6));
    }
    if (bar == 104) alone[0] = Strategy(alone[0]);  // a copy goes on from the same state
  }
}

}  // namespace
}  // namespace ml::test
