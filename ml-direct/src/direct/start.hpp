#pragma once

#include <vector>

#include <ml/base/market/signal/screening.hpp>
#include <ml/core/nn/layers.hpp>
#include <ml/direct/options.hpp>

namespace ml::direct {

Linear tensors_of(const PolicyLayer& layer);

// What is settled on the host before the first update.
struct Start {
  static Start of(const Panel& panel, Span train, const Options& options);

  // The policy whose outputs are those of `layer` plus those of a network, given as its stages.
  Policy policy_with(const std::vector<std::vector<PolicyLayer>>& network) const;

  PolicyLayer layer;  // of the observation: the regression, or zeros
  ExposureRule rule;
  float training_band = 0;  // within a band, a network that starts flat would get no gradient
  std::vector<int> inputs;  // the network's, as places in the observation
  Rules<double> rules;      // with the risk aversion
};

}  // namespace ml::direct
