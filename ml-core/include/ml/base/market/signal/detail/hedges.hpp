#pragma once

#include <vector>

#include <ml/base/market/signal/detail/exposure_account.hpp>

namespace ml {

// The part of a bar's return that an agent is not rewarded for, where it learns from several
// instruments. It would take the luck that they all share for evidence from each, so that is left
// out. So is a share of whatever else differs from the pooled regression's forecast. And
// the share of the common forecast that the regression hedges, since to act on it adds the most
// risk.
struct Hedge {
  float gap = 0;   // up to the open, as a share of the close before
  float body = 0;  // from there to the close
};

// For the bars of each instrument at these times, one instrument after another. `shrinkage` is that
// share. It counts only where screening has found a signal.
std::vector<Hedge> hedges_of(const Panel& panel, Span times, double shrinkage);

// The same for the gain of each of the pooled bars of these times, as a share of equity.
std::vector<float> hedged_gains(const Panel& panel, Span times, const PooledBars& pooled,
                                double shrinkage);

}  // namespace ml
