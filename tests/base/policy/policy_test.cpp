#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <hwy/targets.h>

#include <ml/base/policy.hpp>
#include <ml/base/random.hpp>

#include "support/catch.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;

class Draws {
 public:
  std::vector<float> normals(int count, float scale = 1) {
    std::vector<float> values(count);
    ++step_;
    for (int lane = 0; lane < count; ++lane) values[lane] = scale * random_.normal(step_, lane);
    return values;
  }

  PolicyLayer layer(int offset, int inputs, int outputs, float gain = 1) {
    return {.input_offset = offset,
            .inputs = inputs,
            .weight = normals(inputs * outputs, gain / std::sqrt(static_cast<float>(inputs))),
            .bias = normals(outputs)};
  }

  // A trunk, two streams, and branches of 5, 1 and 3 actions.
  Policy policy(int inputs, int hidden, int atoms, bool dueling, float gain = 1) {
    std::vector last = {layer(hidden, hidden + 1, 9 * atoms, gain)};
    if (dueling) last.insert(last.begin(), layer(0, hidden, atoms, gain));
    return {.observation_size = inputs,
            .stages = {{layer(0, inputs, hidden)},
                       {layer(0, hidden, hidden), layer(0, hidden, hidden + 1)},
                       last},
            .head = {.branches = {5, 1, 3}, .dueling = dueling, .support = normals(atoms)}};
  }

 private:
  Random random_{1, Stream::kUser};
  std::uint64_t step_ = 0;
};

std::vector<double> plain_logits(const Policy& policy, const std::vector<float>& observation) {
  std::vector<double> input(observation.begin(), observation.end());
  for (const auto& stage : policy.stages) {
    std::vector<double> output;
    for (const PolicyLayer& layer : stage) {
      for (std::size_t row = 0; row < layer.bias.size(); ++row) {
        double sum = layer.bias[row];
        for (int i = 0; i < layer.inputs; ++i) {
          sum += layer.weight[row * layer.inputs + i] * input[layer.input_offset + i];
        }
        output.push_back(&stage == &policy.stages.back() ? sum : std::max(sum, 0.0));
      }
    }
    input = output;
  }
  return input;
}

std::vector<double> plain_scores(const PolicyHead& head, const std::vector<double>& logits) {
  const std::size_t atoms = head.support.size();
  std::vector<double> scores;
  int first = head.dueling ? 1 : 0;
  for (const int actions : head.branches) {
    for (int action = first; action < first + actions; ++action) {
      double mass = 0;
      double moment = 0;
      for (std::size_t atom = 0; atom < atoms; ++atom) {
        double mean = 0;
        for (int row = first; row < first + actions; ++row) {
          mean += logits[row * atoms + atom] / actions;
        }
        const double shift = head.dueling ? logits[atom] - mean : 0;
        const double weight = std::exp(logits[action * atoms + atom] + shift);
        mass += weight;
        moment += weight * head.support[atom];
      }
      scores.push_back(moment / mass);
    }
    first += actions;
  }
  return scores;
}

double worst_error(const Policy& policy, Draws& draws) {
  PolicyRunner runner = must(PolicyRunner::create(policy));
  double worst = 0;
  for (int repeat = 0; repeat < 3; ++repeat) {
    const std::vector<float> observation = draws.normals(policy.observation_size);
    const std::vector<double> want = plain_scores(policy.head, plain_logits(policy, observation));
    const std::span<const float> got = runner.scores(observation);
    REQUIRE(got.size() == want.size());
    for (std::size_t i = 0; i < want.size(); ++i) {
      if (!std::isfinite(got[i])) return std::numeric_limits<double>::infinity();
      worst = std::max(worst, std::abs(got[i] - want[i]));
    }
  }
  return worst;
}

TEST_CASE("a policy's scores match fp64 at ragged sizes on every instruction set") {
  Draws draws;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int size : {1, 7, 31, 32, 33, 100}) {
      for (const int atoms : {1, 2, 8, 33, 51}) {
        CAPTURE(hwy::TargetName(target), size, atoms);
        CHECK(worst_error(draws.policy(size + 2, size, atoms, /*dueling=*/true), draws) < 1e-5);
        CHECK(worst_error(draws.policy(size, size, atoms, /*dueling=*/false), draws) < 1e-5);
      }
    }
    // These logits would overflow a plain fp32 softmax.
    CHECK(worst_error(draws.policy(9, 40, 51, /*dueling=*/true, /*gain=*/60), draws) < 1e-3);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("a policy takes each branch's best allowed action, and the first of equals") {
  // With the support {0, 1}, an action's score grows with its second logit.
  const PolicyLayer layer{
      .inputs = 1, .weight = std::vector<float>(10), .bias = {0, 1, 0, 3, 0, 2, 0, 5, 0, 5}};
  const PolicyRunner original = must(
      PolicyRunner::create({.observation_size = 1,
                            .stages = {{layer}},
                            .head = {.branches = {3, 2}, .dueling = false, .support = {0, 1}}}));
  const auto act = [runner = original](const std::vector<std::uint8_t>& mask) {
    std::vector<int> action(2, -1);
    PolicyRunner(runner).act(std::vector<float>{1}, mask, action);
    return action;
  };
  CHECK(act({1, 1, 1, 1, 1}) == std::vector{1, 0});
  CHECK(act({1, 0, 1, 0, 1}) == std::vector{2, 1});
  CHECK(act({1, 0, 0, 0, 0}) == std::vector{0, 0});
}

// Its outputs are `bias`, whatever it sees.
Policy constant(std::vector<float> bias, PolicyHead head) {
  const PolicyLayer layer{
      .inputs = 1, .weight = std::vector<float>(bias.size()), .bias = std::move(bias)};
  return {.observation_size = 1, .stages = {{layer}}, .head = std::move(head)};
}

TEST_CASE("a joint policy takes the best combination of allowed actions, for its regime") {
  PolicyRunner runner = must(PolicyRunner::create(
      constant({1, 2, 3, 4, 6, 5, 9, 8, 7, 6, 5, 4, 0, 0, 1, 0, 0, 0},
               {.branches = {2, 3}, .dueling = false, .joint = true, .by_regime = true})));
  const auto act = [&](const std::vector<std::uint8_t>& mask, Regime regime) {
    std::vector<int> action(2, -1);
    runner.act(std::vector<float>{1}, mask, action, regime);
    return action;
  };
  CHECK(act({1, 1, 1, 1, 1}, Regime::kRanging) == std::vector{1, 1});
  CHECK(act({1, 1, 1, 0, 1}, Regime::kRanging) == std::vector{1, 2});
  CHECK(act({1, 0, 1, 1, 0}, Regime::kRanging) == std::vector{0, 1});
  CHECK(act({1, 1, 1, 1, 1}, Regime::kTrending) == std::vector{0, 0});
  CHECK(act({1, 1, 1, 1, 1}, Regime::kVolatile) == std::vector{0, 2});
}

TEST_CASE("a policy with a tail scores the mean of that worst share") {
  // A tenth at -10 and three tenths at 0 make the worst 40%.
  PolicyRunner runner = must(PolicyRunner::create(
      constant({0, std::log(4.0F), std::log(5.0F)},
               {.branches = {1}, .dueling = false, .support = {-10, 0, 10}, .tail = 0.4F})));
  CHECK(runner.scores(std::vector<float>{1})[0] == Approx(-2.5));
}

TEST_CASE("a policy comes back whole from a checkpoint, and a spoiled one is refused") {
  Policy policy = Draws().policy(4, 6, 3, /*dueling=*/true);
  policy.head.tail = 0.3F;
  const Checkpoint good = to_checkpoint(policy);
  const Policy loaded = must(policy_in(good));
  CHECK(to_checkpoint(loaded) == good);
  CHECK(loaded.head.tail == 0.3F);
  CHECK(plain_logits(loaded, {1, 2, 3, 4}) == plain_logits(policy, {1, 2, 3, 4}));

  const auto refusal = [&](const auto& spoil) {
    Checkpoint checkpoint = good;
    spoil(checkpoint);
    const Status status = policy_in(checkpoint).status();
    CHECK(kind_of(status) == ErrorKind::kCheckpoint);
    return message_of(status);
  };
  using Catch::Contains;
  CHECK_THAT(refusal([](auto& c) { c.tensors.erase("1.1.bias"); }), Contains("1.1.bias"));
  CHECK_THAT(refusal([](auto& c) { c.tensors["0.0.weight"].shape = {24}; }),
             Contains("0.0.weight"));
  CHECK_THAT(refusal([](auto& c) { c.metadata.erase("policy.branches"); }), Contains("branches"));
  CHECK_THAT(refusal([](auto& c) { c.metadata["policy.input_offsets"] = "[0]"; }), Contains("few"));
  CHECK_THAT(refusal([](auto& c) { c.metadata["policy.branches"] = "[2000000000]"; }),
             Contains("rows"));
  CHECK_THAT(refusal([](auto& c) { c.metadata["policy.version"] = "3"; }), Contains("newer"));
}

TEST_CASE("a policy that does not fit together is refused") {
  const auto kind_after = [](auto change) {
    Policy policy = Draws().policy(4, 6, 3, /*dueling=*/true);
    change(policy);
    return kind_of(PolicyRunner::create(policy).status());
  };
  constexpr ErrorKind kShape = ErrorKind::kShape;
  CHECK(kind_after([](Policy& p) { p.observation_size = 3; }) == kShape);
  CHECK(kind_after([](Policy& p) { p.stages.clear(); }) == kShape);
  CHECK(kind_after([](Policy& p) { p.stages[1].clear(); }) == kShape);
  CHECK(kind_after([](Policy& p) { p.stages[2][1].input_offset += 1; }) == kShape);
  CHECK(kind_after([](Policy& p) { p.stages[2][0].input_offset = -1; }) == kShape);
  CHECK(kind_after([](Policy& p) { p.stages[0][0].weight.pop_back(); }) == kShape);
  CHECK(kind_after([](Policy& p) { p.head.dueling = false; }) == kShape);
  CHECK(kind_after([](Policy& p) { p.head.branches = {10, -1}; }) == kShape);
  CHECK(kind_after([](Policy& p) { p.stages[1][1].weight[5] = NAN; }) == ErrorKind::kNumerical);
  CHECK(kind_after([](Policy& p) { p.head.support[0] = INFINITY; }) == ErrorKind::kNumerical);
}

}  // namespace
}  // namespace ml
