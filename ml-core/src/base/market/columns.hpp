#pragma once

#include <vector>

#include <ml/base/market/market.hpp>

namespace ml {

// Works out all that varies by bar, each from that bar and those before it.
Result<std::vector<MarketBar<double>>> make_columns(const Bars& bars, const BarColumns& extra,
                                                    const std::vector<Regime>& regimes,
                                                    const MarketOptions& options,
                                                    const MarketFit& fit);

}  // namespace ml
