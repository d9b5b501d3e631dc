#pragma once

#include <vector>

#include <nlohmann/json_fwd.hpp>

#include <ml/base/market/market_modes.hpp>
#include <ml/infra/data/inspect.hpp>

// What `inspect --modes` adds.
namespace ml::data {

// A line for each series, and what they mean together.
std::vector<ReadingChoice> describe_modes(const MarketModes& found);

// `critical_bandwidth` and `p_value` of the returns, and `modes` with every series.
nlohmann::ordered_json modes_json(const MarketModes& found);

}  // namespace ml::data
