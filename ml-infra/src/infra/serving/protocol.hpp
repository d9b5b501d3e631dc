#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <ml/runtime/portfolio_trader.hpp>

// The bodies of requests and of answers.
namespace ml::serving {

using Json = nlohmann::json;

struct Answer {
  int status = 200;
  Json body;

  static Answer refusal(int status, const std::string& why) { return {status, {{"error", why}}}; }
};

// Bytes that are not UTF-8 become U+FFFD.
std::string text_of(const Json& json);

// An object with a good name under "instrument" or "portfolio", which name_in() gives.
Result<Json> parse_body(const std::string& body);
std::string name_in(const Json& body);

struct BarRequest {
  // `extra_names` are those of the trader's extra features. A key that means nothing is an error.
  static Result<BarRequest> from(const Json& body, std::span<const std::string> extra_names);

  // Without an account it only warms up, and there is no decision.
  Result<std::optional<runtime::Decision>> apply_to(runtime::Trader& trader,
                                                    std::int64_t now_ns) const;

  runtime::Input input;
  std::vector<double> extra;
  std::optional<runtime::Account> account;
  std::vector<runtime::Trade> fills;
};

// The bars of a request to warm up, of which there is at least one.
Result<std::vector<BarRequest>> history_in(const Json& body,
                                           std::span<const std::string> extra_names);

// Its symbols refer to the body, and its inputs and its account to its own lists.
class PortfolioRequest {
 public:
  static Result<PortfolioRequest> from(const Json& body, std::span<const std::string> extra_names,
                                       std::int64_t now_ns);

  PortfolioRequest(PortfolioRequest&&) = default;
  PortfolioRequest& operator=(PortfolioRequest&&) = default;
  PortfolioRequest(const PortfolioRequest&) = delete;
  PortfolioRequest& operator=(const PortfolioRequest&) = delete;
  ~PortfolioRequest() = default;

  std::vector<runtime::SymbolInput> bars;  // at least one
  std::optional<runtime::PortfolioAccount> account;

 private:
  PortfolioRequest() = default;
  void read_account(const Json& json);

  std::vector<std::vector<double>> extras_;
  std::vector<runtime::SymbolTrade> fills_;
  std::vector<runtime::SymbolPosition> positions_;
};

Json json_of(const runtime::Decision& decision, const std::vector<std::string>& features);

}  // namespace ml::serving
