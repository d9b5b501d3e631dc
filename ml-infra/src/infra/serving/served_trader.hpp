#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include <ml/runtime/portfolio_trader.hpp>

#include "infra/serving/protocol.hpp"

namespace ml::serving {

// The trader of one instrument or of a portfolio, as requests see it.
class ServedTrader {
 public:
  static Result<ServedTrader> create(std::span<const runtime::Bundle> bundles,
                                     const runtime::TraderOptions& options);

  bool is_portfolio() const { return std::holds_alternative<runtime::PortfolioTrader>(trader_); }

  // After a refusal the trader may have changed, and is to be thrown away.
  //
  // The bars of one time. Without an account they only warm up.
  Answer take_bars(const Json& body, std::int64_t now_ns);
  // Bars that it has had already are passed over, so a client can always send all it has. The
  // answer counts the others under "bars".
  Answer take_history(const Json& body, std::int64_t now_ns);

  std::string save() const;
  Status restore(std::string_view state);
  runtime::Limits limits() const;
  void tighten_limits(const runtime::Limits& limits);

 private:
  using Either = std::variant<runtime::Trader, runtime::PortfolioTrader>;

  explicit ServedTrader(Either trader) : trader_(std::move(trader)) {}

  Either trader_;
};

}  // namespace ml::serving
