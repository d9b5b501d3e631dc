#pragma once

#include <cstdint>

#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/market.hpp>
#include <ml/base/status.hpp>

namespace ml {

// The costs and the reward scale at which speed is measured.
MarketOptions benchmark_options();

// 2^18 synthetic bars under benchmark_options(), with a ready table of standard normal features.
// Feature 0 predicts the next return: to follow its sign earns a reward of about 0.035 a step.
Result<Market> benchmark_market(std::uint64_t seed = 0);

}  // namespace ml
