#include "runtime/manifest.hpp"

#include <nlohmann/json.hpp>

#include <ml/base/options.hpp>

#include "runtime/portfolio_json.hpp"

namespace ml::runtime {
namespace {

using Json = nlohmann::json;

constexpr const char* kFormat = "mltrade bundle";
constexpr int kManifestVersion = 1;
constexpr int kMaxDepth = 8;
constexpr bool kOptional = true;  // of a key that 0.1.0 did not write

// One list of keys, for writing and for reading.
void visit_fields(auto& bundle, const auto& visit) {
  visit("/model", bundle.model);
  visit("/features/extra", bundle.extra_features);
  visit("/features/mean", bundle.fit.normalizer.mean);
  visit("/features/scale", bundle.fit.normalizer.scale);
  visit("/features/unscreened_scale", bundle.fit.unscreened_scale, kOptional);
  visit("/fit/tick", bundle.fit.tick);
  visit("/fit/return_deviation", bundle.fit.return_deviation);
  visit("/fit/interval_s", bundle.fit.interval_s);
  visit("/fit/spread", bundle.fit.spread, kOptional);
  visit("/fit/has_ranges", bundle.fit.has_ranges, kOptional);
  visit("/fit/has_quotes", bundle.fit.has_quotes, kOptional);
  visit("/fit/periods_per_year", bundle.fit.periods_per_year, kOptional);
  visit("/seed", bundle.seed);
  visit("/cost_margin", bundle.cost_margin);
  visit("/reading", bundle.reading);
  visit("/source/run", bundle.source.run);
  visit("/source/weights_sha256", bundle.source.weights_sha256);
  visit("/source/verdict", bundle.source.verdict);
  visit("/source/reason", bundle.source.reason);
}

// What this build computes and means. A bundle that was made for others is refused.
Json definitions() {
  return {
      {"market_features", std::vector<std::string>(feature_names().begin(), feature_names().end())},
      {"book_features",
       {"exposure", "open_profit", "drawdown", "time_held", "last_fill", "last_miss"}},
      {"clip", Normalizer::kClip},
      {"exposures", {-1.0, -0.5, 0.0, 0.5, 1.0}},
      {"order_types", {"market", "limit", "immediate_or_cancel"}},
      {"urgencies", {"patient", "normal", "aggressive"}}};
}

Status read_portfolio(const Json& json, Bundle& bundle) {
  if (json.at("features") != Json(with_panel_features({})))
    return error(ErrorKind::kCheckpoint, "its features are not those of this build");
  read_portfolio_json(json, bundle, bundle.market.instruments);
  if (!bundle.symbols.empty() && bundle.symbols.size() <= kMaxInstruments) return ok();
  return error(ErrorKind::kCheckpoint, "a portfolio has from 1 to ", kMaxInstruments, " symbols");
}

Result<Manifest> manifest_in(const Json& json) {
  if (json.at("format") != kFormat) return error(ErrorKind::kCheckpoint, "it is of no bundle");
  if (json.at("version") != kManifestVersion) {
    return error(ErrorKind::kCheckpoint, "the bundle has format ", json["version"].dump(),
                 ", and this build reads format ", kManifestVersion, "; use a newer mltrade");
  }
  if (json.at("definitions") != definitions()) {
    return error(ErrorKind::kCheckpoint, "its features or actions are not those of this build");
  }
  // Not in the braces: where an initialiser throws, GCC 12 destroys the aggregates before it twice.
  Manifest manifest;
  json.at("files").get_to(manifest.files);
  Bundle& bundle = manifest.bundle;
  visit_fields(bundle, [&](const char* key, auto& field, bool is_optional = false) {
    const Json::json_pointer place(key);
    if (!is_optional || json.contains(place)) json.at(place).get_to(field);
  });
  if (json.at("fit").contains("signal")) {
    SignalFit::visit_fields(bundle.fit.signal.emplace(), [&](const char* key, auto& field) {
      json["fit"]["signal"].at(key).get_to(field);
    });
  }
  OptionSet keys;
  declare(keys, bundle.market);
  for (const auto& [key, value] : json.at("market").items()) {
    ML_RETURN_IF_ERROR(keys.set(key, value.get<std::string>()));
  }
  if (json.contains("portfolio")) ML_RETURN_IF_ERROR(read_portfolio(json["portfolio"], bundle));
  ML_RETURN_IF_ERROR(check_fit(bundle.fit, bundle.features()));
  return manifest;
}

}  // namespace

std::string manifest_text(const Bundle& bundle, const std::map<std::string, std::string>& files) {
  Json json = {{"format", kFormat},
               {"version", kManifestVersion},
               {"precision", bundle.is_int8() ? "int8" : "fp32"},
               {"definitions", definitions()},
               {"files", files}};
  visit_fields(bundle, [&](const char* key, const auto& field, bool = false) {
    json[Json::json_pointer(key)] = field;
  });
  if (bundle.fit.signal) {
    SignalFit::visit_fields(*bundle.fit.signal, [&](const char* key, const auto& field) {
      json["fit"]["signal"][key] = field;
    });
  }
  if (bundle.is_portfolio()) {
    json["portfolio"] = portfolio_json<Json>(bundle, bundle.market.instruments);
    json["portfolio"]["features"] = with_panel_features({});
  }
  MarketOptions market = bundle.market;
  OptionSet keys;
  declare(keys, market);
  for (const Option& key : keys) json["market"][key.key()] = key.text();
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Result<Manifest> parse_manifest(std::string_view text) try {
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) throw std::length_error("it is nested too deeply");
    return true;
  };
  return manifest_in(Json::parse(text, is_shallow));
} catch (const std::exception& failure) {
  return error(ErrorKind::kCheckpoint, "it is damaged: ", failure.what());
}

bool claims_to_be_manifest(std::string_view text) {
  return text.find(concat('"', kFormat, '"')) != std::string_view::npos;
}

}  // namespace ml::runtime
