#pragma once

#include <span>
#include <string>
#include <vector>

#include <ml/base/market/market.hpp>

// What a Market and a Panel learn from their training span.
namespace ml {

// All of a MarketFit but its normaliser.
MarketFit fit_prices(const Bars& bars, const BarColumns& extra, Span train);

// The tables hold the slow returns.
Result<Normalizer> fit_normalizer(std::span<const FeatureRows> train,
                                  const FeatureOptions& options);

// Of the features between the market's and the slow returns.
std::vector<std::string> extra_names_of(const FeatureTable& features,
                                        const FeatureOptions& options);

}  // namespace ml
