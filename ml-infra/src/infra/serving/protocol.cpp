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

void read_account(const Json& json, BarRequest& request) {
  const Fields account(json, "account", {"equity", "fills", "lowest_equity", "position"});
  request.account = {.equity = account.number("equity"),
                     .lowest_equity = account.number("lowest_equity", NAN)};
  if (account.has("position")) request.account->position = account.number("position");
  if (!account.has("fills")) return;
  for (const Json& one : account.at("fills", &Json::is_array, "a list")) {
    const Fields fill(one, "a fill", {"units", "price", "forced"});
    request.fills.push_back(
        {fill.number("units"), fill.number("price"),
         fill.has("forced") && fill.at("forced", &Json::is_boolean, "true or false").get<bool>()});
  }
}

}  // namespace

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Result<Json> parse_body(const std::string& body) try {
  Json json = Json::parse(body, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) throw std::invalid_argument("the body is nested too deeply");
    return true;
  });
  const std::string name =
      json.is_object() && json["instrument"].is_string() ? json["instrument"] : "";
  if (!name.empty() && name.size() <= kMaxNameBytes) return json;
  return error(ErrorKind::kData, "the body needs a name of up to ", kMaxNameBytes,
               " bytes under 'instrument'");
} catch (const std::exception& failure) {
  return error(ErrorKind::kData, failure.what());
}

Result<BarRequest> BarRequest::from(const Json& body,
                                    std::span<const std::string> extra_names) try {
  const Fields all(body, "the body", {"instrument", "bar", "extra", "account"});
  const Fields bar(all.at("bar", &Json::is_object, "an object"), "bar",
                   {"time", "open", "high", "low", "close", "volume", "spread"});
  ML_ASSIGN_OR_RETURN(const std::int64_t time_ns,
                      parse_time("time", bar.at("time", &Json::is_string, "text")));
  BarRequest request{
      .input = {.bar = {time_ns, bar.number("open"), bar.number("high"), bar.number("low"),
                        bar.number("close"), bar.number("volume")},
                .quotes = {.spread = bar.number("spread", NAN)}}};
  if (!extra_names.empty() || all.has("extra")) {
    const Fields extra(all.at("extra", &Json::is_object, "the model's extra features"), "extra",
                       extra_names);
    for (const std::string& name : extra_names) request.extra.push_back(extra.number(name));
  }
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
