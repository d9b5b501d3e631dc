#pragma once

#include <string>

#include <ml/base/market/backtest/backtest.hpp>

// A backtest as CSV. Every number reads back exactly.
namespace ml {

std::string equity_csv(const Backtest& backtest);
std::string orders_csv(const Backtest& backtest);

}  // namespace ml
