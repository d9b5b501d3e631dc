#pragma once

#include <ml/base/market/market.hpp>
#include <ml/base/status.hpp>

namespace ml {

// 2^18 synthetic bars with a ready table of standard normal features, on which speed is measured.
// Feature 0 predicts the next return: to follow its sign earns a reward of about 0.035 a step.
Result<Market> benchmark_market();

}  // namespace ml
