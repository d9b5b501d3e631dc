#pragma once

#include <optional>
#include <span>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>

// Several strategies that trade one account.
namespace ml {

// Holds the mean of the members' exposures. Each sees the position that they hold together. Where
// all ask for the same, the first says how to send the order, and otherwise the router does. One
// member is returned as it is.
Strategy mean_strategy(std::vector<Strategy> members);

// How alike the members of an ensemble decide, each on an account of its own.
struct Agreement {
  int members = 0;
  std::optional<double> correlation;  // of their exposures: the mean over pairs in which both vary
  double same_side = 0;               // the share of bars at which none is long while one is short
  double deviation = 0;               // among their exposures, as a mean over the bars
};

Result<Agreement> agreement_of(std::span<const Strategy> members, const Panel& panel, Span span,
                               std::uint64_t seed = 0);

}  // namespace ml
