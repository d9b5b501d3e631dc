#pragma once

#include <memory>

#include <ml/base/market/portfolio/panel.hpp>

// What a portfolio adds to a checkpoint and to a bundle's manifest. `stored` has the fit of the
// whole, the symbols, and the fit of each.
namespace ml {

template <class Json>
Json portfolio_json(const auto& stored, const std::shared_ptr<const InstrumentTable>& instruments) {
  Json json = {
      {"pooled", stored.fit.pooled}, {"symbols", stored.symbols}, {"fits", Json::object()}};
  for (const auto& [symbol, fit] : stored.fits) {
    Json& own = json["fits"][symbol];
    InstrumentFit::visit_fields(fit, [&](const char* key, const auto& field) { own[key] = field; });
  }
  if (instruments) json["instruments"] = *instruments;
  return json;
}

// Throws a Json::exception where a key is missing.
void read_portfolio_json(const auto& json, auto& stored,
                         std::shared_ptr<const InstrumentTable>& instruments) {
  json.at("pooled").get_to(stored.fit.pooled);
  json.at("symbols").get_to(stored.symbols);
  for (const auto& entry : json.at("fits").items()) {
    InstrumentFit::visit_fields(stored.fits[entry.key()], [&](const char* key, auto& field) {
      entry.value().at(key).get_to(field);
    });
  }
  if (json.contains("instruments")) {
    instruments = std::make_shared<const InstrumentTable>(
        json["instruments"].template get<InstrumentTable>());
  }
}

}  // namespace ml
