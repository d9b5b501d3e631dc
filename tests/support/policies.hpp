#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include <ml/base/policy/detail/head.hpp>
#include <ml/base/random.hpp>

namespace ml::test {

// Every way to decode a head that a market's agent can have.
inline std::vector<PolicyHead> market_heads() {
  const std::vector<float> support = {-2, -1, -0.5F, 0, 0.5F, 1, 2};
  return {{.branches = {5, 3, 3}},
          {.branches = {5, 3, 3}, .dueling = false},
          {.branches = {5}, .support = support},
          {.branches = {5, 3, 3}, .support = support, .tail = 0.4F, .by_regime = true},
          {.branches = {5, 3, 3}, .support = support, .joint = true}};
}

// It changes its mind often. A `width` that is no multiple of 8 keeps it off the fused path.
inline Policy random_policy(const PolicyHead& head, std::uint64_t seed = 1, int inputs = 48,
                            int width = 32) {
  std::uint64_t layers = 0;
  const auto layer = [&](int offset, int from, std::int64_t outputs) {
    const Random random = Random(seed, Stream::kUser).fork(layers++);
    PolicyLayer made{offset, from, std::vector<float>(from * outputs), std::vector<float>(outputs)};
    for (std::size_t at = 0; at < made.weight.size(); ++at) {
      made.weight[at] = random.normal(0, at) * std::sqrt(2.0F / static_cast<float>(from));
    }
    for (std::size_t at = 0; at < made.bias.size(); ++at)
      made.bias[at] = 0.1F * random.normal(1, at);
    return made;
  };
  const auto atoms = static_cast<std::int64_t>(row_length(head));
  const std::int64_t rows =
      (action_rows(head) + (head.dueling ? 1 : 0)) * (head.by_regime ? kRegimes : 1);
  return {inputs,
          {{layer(0, inputs, 2 * width)},
           {layer(0, width, atoms), layer(width, width, (rows - 1) * atoms)}},
          head};
}

// One layer of random weights under an exposure rule, with two gated values.
inline Policy gated_policy(int inputs, ExposureRule rule = {}, std::uint64_t seed = 0) {
  PolicyLayer layer{.inputs = inputs, .bias = {0.1F, -0.2F, 0, 0.3F, 0.05F, -0.1F}};
  for (int at = 0; at < 6 * inputs; ++at)
    layer.weight.push_back(Random(seed, Stream::kUser).normal(at, 0) / 30);
  return {inputs, {{layer}}, {.branches = {1}, .dueling = false, .exposure = rule}};
}

}  // namespace ml::test
