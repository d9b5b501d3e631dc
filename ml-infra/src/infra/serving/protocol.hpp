#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <ml/runtime/trader.hpp>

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

// An object with a good name under "instrument".
Result<Json> parse_body(const std::string& body);

struct BarRequest {
  // `features` are the trader's names of them. A key that means nothing is an error.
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

Json json_of(const runtime::Decision& decision, const std::vector<std::string>& features);

}  // namespace ml::serving
