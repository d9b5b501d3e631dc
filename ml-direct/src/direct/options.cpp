#include <ml/direct/options.hpp>

#include <ml/base/options.hpp>

#include "direct/learner/learner.hpp"

namespace ml::direct {

void declare(OptionSet& set, Options& options) {
  set.add("direct.objective", options.objective, {"mean_variance", "sharpe"},
          "What training maximises, net of costs. mean_variance goes by reward.risk_aversion.");
  set.add("direct.trunk", options.trunk, "The widths of the hidden layers.").between(1, 4096);
  set.add(
      "direct.warm_start", options.warm_start,
      "The network adds to the regression that screens the features. Otherwise it starts flat.");
  set.add("direct.band", options.band,
          "A position within this of the wanted exposure is kept; auto is the regression's. A "
          "network that starts flat is trained without it.")
      .between(0, 2);
  set.add(kWindowsKey, options.windows,
          "The stretches of bars that each update trades. A portfolio rounds them up, so that each "
          "of its instruments has as many.")
      .between(1, 4096);
  set.add("direct.window_bars", options.window_bars,
          "The length of each, from a flat position on; fewer where the span is shorter.")
      .between(2, kMaxWindowBars);
  set.add(
         "direct.shrinkage", options.shrinkage,
         "On a portfolio in which features.select found a signal, this share of each return in the "
         "objective's mean is the regression's forecast of it. The variance is the real one.")
      .between(0, 1);
  ml::declare(set, kModelName, options.optimizer);
}

}  // namespace ml::direct
