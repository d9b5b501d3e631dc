#include "infra/serving/protocol.hpp"

#include <algorithm>
#include <stdexcept>

#include <ml/base/market/data/detail/zone.hpp>

#include "infra/evaluation/names.hpp"

namespace ml::serving {
namespace {

constexpr int kMaxDepth = 6;
constexpr std::size_t kMaxNameBytes = 128;

// Reads one object's keys, and throws where it is not as it must be.
class Fields {
 public:
  Fields(const Json& json, std::string name, std::span<const std::string> known)
      : json_(json), name_(std::move(name)) {
    if (!json.is_object()) throw std::invalid_argument(name_ + " must be an object");
    for (const auto& [key, value] : json.items()) {
      if (std::ranges::count(known, key) > 0) continue;
      throw std::invalid_argument(concat(name_, " has the unknown key '", key.substr(0, 100), "'"));
    }
  }
  Fields(const Json& json, std::string name, std::initializer_list<std::string> known)
      : Fields(json, std::move(name), std::span(known.begin(), known.end())) {}

  bool has(const std::string& key) const { return json_.contains(key) && !json_[key].is_null(); }

  const Json& at(const std::string& key, bool (Json::*is_right)() const, const char* kind) const {
    if (has(key) && (json_[key].*is_right)()) return json_[key];
    throw std::invalid_argument(concat(name_, " needs ", kind, " under '", key, "'"));
  }

  double number(const std::string& key) const { return at(key, &Json::is_number, "a number"); }
  double number(const std::string& key, double absent) const {
    return has(key) ? number(key) : absent;
  }

 private:
  const Json& json_;
  std::string name_;
};

runtime::Trade trade_in(const Fields& fill) {
  return {fill.number("units"), fill.number("price"),
          fill.has("forced") && fill.at("forced", &Json::is_boolean, "true or false").get<bool>()};
}

Result<runtime::Input> input_in(const Fields& bar) {
  ML_ASSIGN_OR_RETURN(const std::int64_t time_ns,
                      parse_time("time", bar.at("time", &Json::is_string, "text")));
  runtime::Input input;
  input.bar = {time_ns,           bar.number("open"),  bar.number("high"),
               bar.number("low"), bar.number("close"), bar.number("volume")};
  input.quotes.spread = bar.number("spread", NAN);
  return input;
}

// `holder` has them under "extra".
std::vector<double> extra_in(const Fields& holder, std::span<const std::string> names) {
  if (names.empty() && !holder.has("extra")) return {};
  const Fields extra(holder.at("extra", &Json::is_object, "the model's extra features"), "extra",
                     names);
  std::vector<double> values(names.size());
  std::ranges::transform(names, values.begin(),
                         [&](const std::string& name) { return extra.number(name); });
  return values;
}

std::string_view symbol_in(const Fields& fields) {
  return fields.at("symbol", &Json::is_string, "text").get_ref<const std::string&>();
}

void read_account(const Json& json, BarRequest& request) {
  const Fields account(json, "account", {"equity", "fills", "lowest_equity", "position"});
  request.account = {.equity = account.number("equity"),
                     .lowest_equity = account.number("lowest_equity", NAN)};
  if (account.has("position")) request.account->position = account.number("position");
  if (!account.has("fills")) return;
  for (const Json& one : account.at("fills", &Json::is_array, "a list")) {
    request.fills.push_back(trade_in(Fields(one, "a fill", {"units", "price", "forced"})));
  }
}

}  // namespace

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string name_in(const Json& body) {
  for (const char* key : {"instrument", "portfolio"}) {
    if (body.contains(key) && body[key].is_string()) return body[key];
  }
  return "";
}

Result<Json> parse_body(const std::string& body) try {
  Json json = Json::parse(body, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) throw std::invalid_argument("the body is nested too deeply");
    return true;
  });
  const std::string name = name_in(json);
  if (!name.empty() && name.size() <= kMaxNameBytes) return json;
  return error(ErrorKind::kData, "the body needs a name of up to ", kMaxNameBytes,
               " bytes under 'instrument', or for a portfolio under 'portfolio'");
} catch (const std::exception& failure) {
  return error(ErrorKind::kData, failure.what());
}

Result<BarRequest> BarRequest::from(const Json& body,
                                    std::span<const std::string> extra_names) try {
  const Fields all(body, "the body", {"instrument", "bar", "extra", "account"});
  const Fields bar(all.at("bar", &Json::is_object, "an object"), "bar",
                   {"time", "open", "high", "low", "close", "volume", "spread"});
  BarRequest request;
  ML_ASSIGN_OR_RETURN(request.input, input_in(bar));
  request.extra = extra_in(all, extra_names);
  if (all.has("account")) read_account(body["account"], request);
  return request;
} catch (const std::invalid_argument& failure) {
  return error(ErrorKind::kData, failure.what());
}

Result<std::vector<BarRequest>> history_in(const Json& body,
                                           std::span<const std::string> extra_names) try {
  const Fields all(body, "the body", {"instrument", "bars"});
  std::vector<BarRequest> bars;
  for (Json bar : all.at("bars", &Json::is_array, "a list")) {
    Json single = Json::object();
    if (bar.contains("extra")) {
      single["extra"] = std::move(bar["extra"]);
      bar.erase("extra");
    }
    single["bar"] = std::move(bar);
    Result<BarRequest> request = BarRequest::from(single, extra_names);
    if (!request.ok()) return with_context(request.status(), concat("bars[", bars.size(), "]"));
    bars.push_back(*std::move(request));
  }
  if (bars.empty()) return error(ErrorKind::kData, "the list under 'bars' is empty");
  return bars;
} catch (const std::invalid_argument& failure) {
  return error(ErrorKind::kData, failure.what());
}

Result<std::optional<runtime::Decision>> BarRequest::apply_to(runtime::Trader& trader,
                                                              std::int64_t now_ns) const {
  const runtime::Input whole{input.bar, extra, input.quotes, now_ns};
  if (account)
    return trader.decide(whole,
                         {account->equity, fills, account->lowest_equity, account->position});
  ML_RETURN_IF_ERROR(trader.warm_up(whole));
  return std::nullopt;
}

Result<PortfolioRequest> PortfolioRequest::from(const Json& body,
                                                std::span<const std::string> extra_names,
                                                std::int64_t now_ns) try {
  if (!body.contains("portfolio"))
    return error(ErrorKind::kData,
                 "the model is a portfolio's, so the body needs 'portfolio' and 'bars'");
  const Fields all(body, "the body", {"portfolio", "bars", "account"});
  PortfolioRequest request;
  for (const Json& one : all.at("bars", &Json::is_array, "a list")) {
    const std::string place = concat("bars[", request.bars.size(), "]");
    const Fields bar(
        one, place,
        {"symbol", "time", "open", "high", "low", "close", "volume", "spread", "extra"});
    Result<runtime::Input> input = input_in(bar);
    ML_RETURN_IF_ERROR(with_context(input.status(), place));
    input->extra = request.extras_.emplace_back(extra_in(bar, extra_names));
    input->now_ns = now_ns;
    request.bars.push_back({symbol_in(bar), *input});
  }
  if (request.bars.empty()) return error(ErrorKind::kData, "the list under 'bars' is empty");
  if (all.has("account")) request.read_account(body["account"]);
  return request;
} catch (const std::invalid_argument& failure) {
  return error(ErrorKind::kData, failure.what());
}

void PortfolioRequest::read_account(const Json& json) {
  const Fields given(json, "account", {"equity", "fills", "lowest_equity", "positions"});
  if (given.has("fills")) {
    for (const Json& one : given.at("fills", &Json::is_array, "a list")) {
      const Fields fill(one, "a fill", {"symbol", "units", "price", "forced"});
      fills_.push_back({symbol_in(fill), trade_in(fill)});
    }
  }
  if (given.has("positions")) {
    for (const Json& one : given.at("positions", &Json::is_array, "a list")) {
      const Fields position(one, "a position", {"symbol", "units"});
      positions_.push_back({symbol_in(position), position.number("units")});
    }
  }
  account = {given.number("equity"), fills_, given.number("lowest_equity", NAN)};
  if (given.has("positions")) account->positions = positions_;
}

Json json_of(const runtime::Decision& decision, const std::vector<std::string>& features) {
  const FactoredAction action = decision.action;
  Json json = {{"action", action.index()},
               {"exposure", decision.exposure},
               {"standing", runtime::kStandingNames.at(static_cast<int>(decision.standing))},
               {"order", nullptr},
               {"position", decision.position},
               {"confidence", decision.confidence},
               {"disagreement", decision.disagreement},
               {"close_with_next_bar", decision.close_with_next_bar},
               {"drifting_feature", nullptr},
               {"distrust", nullptr},
               {"reason", nullptr}};
  if (const auto cause = static_cast<int>(decision.distrust); cause != 0) {
    json["distrust"] = runtime::kDistrustNames.at(cause);
    json["reason"] = runtime::kDistrustReasons.at(cause);
  }
  if (decision.drifting_feature >= 0)
    json["drifting_feature"] = features.at(decision.drifting_feature);
  if (decision.units == 0) return json;
  json["order"] = {{"units", decision.units},
                   {"type", kOrderTypeNames.at(static_cast<int>(action.order))},
                   {"urgency", kUrgencyNames.at(static_cast<int>(action.urgency))},
                   {"limit_price", decision.limit_price > 0 ? Json(decision.limit_price) : Json()}};
  return json;
}

}  // namespace ml::serving
