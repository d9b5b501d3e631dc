#include "infra/storage/provenance.hpp"

#include <utility>

#include <absl/strings/str_join.h>

#include <ml/base/detail/parallel.hpp>
#include <ml/runtime/keys.hpp>

#include "infra/text/json.hpp"
#include "runtime/portfolio_json.hpp"

namespace ml {
namespace {

constexpr const char* kMetadataKey = "provenance";
constexpr int kProvenanceVersion = 1;

// One list of keys, for writing and for reading.
void visit_provenance(auto& provenance, const auto& visit) {
  visit("feature_mean", provenance.fit.normalizer.mean);
  visit("feature_scale", provenance.fit.normalizer.scale);
  visit("tick", provenance.fit.tick);
  visit("return_deviation", provenance.fit.return_deviation);
  visit("reward_scale", provenance.reward_scale);
  visit("data_sha256", provenance.data_sha256);
  visit("interval_s", provenance.fit.interval_s);
  visit("first_seen_ns", provenance.first_seen_ns);
  visit("last_seen_ns", provenance.last_seen_ns);
  visit("train_begin", provenance.spans.train.begin);
  visit("train_end", provenance.spans.train.end);
  visit("validation_begin", provenance.spans.validation.begin);
  visit("validation_end", provenance.spans.validation.end);
  visit("test_begin", provenance.spans.test.begin);
  visit("test_end", provenance.spans.test.end);
}

void visit_linear(auto& linear, const auto& visit) {
  visit("inputs", linear.layer.inputs);
  visit("weights", linear.layer.weight);
  visit("biases", linear.layer.bias);
  visit("pays", linear.pays);
  visit("band", linear.rule.band);
  visit("volatility", linear.rule.volatility);
}

std::string bars_sha256(const InstrumentBars& data) {
  static_assert(sizeof(Bar) == 48, "the hash covers a bar's bytes: six fields, and no padding");
  Checkpoint holder;
  const auto hold = [&](const std::string& name, std::span<const std::byte> bytes) {
    holder.tensors[name] = {DType::kU8, {std::ssize(bytes)}, {bytes.begin(), bytes.end()}};
  };
  hold("bars", std::as_bytes(std::span(data.bars)));
  for (const BarColumn& column : data.extra_features) {
    hold("column." + column.name, std::as_bytes(std::span(column.values)));
  }
  return weights_sha256(holder);
}

}  // namespace

Provenance Provenance::of(const Panel& panel, const Spans& spans, std::string data_sha256,
                          LinearModel linear) {
  const Bars& bars = panel.bars();
  return {.fit = panel.fit(),
          .reward_scale = panel.market().rules().reward_scale,
          .data_sha256 = std::move(data_sha256),
          .first_seen_ns = spans.train.of(bars).front().time_ns,
          .last_seen_ns = spans.validation.of(bars).back().time_ns,
          .spans = spans,
          .linear = std::move(linear),
          .fits = panel.fits(),
          .symbols = panel.symbols(),
          .instruments = panel.options().instruments};
}

Result<Provenance> Provenance::read(const Checkpoint& checkpoint) {
  const auto text = checkpoint.metadata.find(kMetadataKey);
  if (text == checkpoint.metadata.end()) {
    return error(ErrorKind::kCheckpoint, "it has no normaliser, so mltrade train did not write it");
  }
  try {
    ML_ASSIGN_OR_RETURN(const Json json,
                        parse_stored(text->second, kProvenanceVersion, "normalisers"));
    Provenance provenance;
    visit_provenance(provenance, [&](const char* key, auto& field) { json.at(key).get_to(field); });
    // 0.1.0 wrote none of these.
    provenance.fit.spread = json.value("spread", 0.0);
    provenance.fit.has_ranges = json.value("has_ranges", true);
    provenance.fit.has_quotes = json.value("has_quotes", false);
    provenance.fit.periods_per_year = json.value("periods_per_year", 0.0);
    provenance.fit.unscreened_scale = json.value("unscreened_scale", std::vector<float>());
    if (const auto signal = json.find("signal"); signal != json.end()) {
      SignalFit::visit_fields(provenance.fit.signal.emplace(),
                              [&](const char* key, auto& field) { signal->at(key).get_to(field); });
    }
    if (const auto linear = json.find("linear"); linear != json.end()) {
      visit_linear(provenance.linear.emplace(),
                   [&](const char* key, auto& field) { linear->at(key).get_to(field); });
    }
    if (const auto portfolio = json.find("portfolio"); portfolio != json.end())
      read_portfolio_json(*portfolio, provenance, provenance.instruments);
    return provenance;
  } catch (const Json::exception& failure) {
    return error(ErrorKind::kCheckpoint, "its normaliser is damaged: ", failure.what());
  }
}

void Provenance::write(Checkpoint& checkpoint) const {
  Json json = {{"version", kProvenanceVersion},
               {"spread", fit.spread},
               {"has_ranges", fit.has_ranges},
               {"has_quotes", fit.has_quotes},
               {"periods_per_year", fit.periods_per_year},
               {"unscreened_scale", fit.unscreened_scale}};
  if (fit.signal) {
    SignalFit::visit_fields(
        *fit.signal, [&](const char* key, const auto& field) { json["signal"][key] = field; });
  }
  if (linear) {
    visit_linear(*linear, [&](const char* key, const auto& field) { json["linear"][key] = field; });
  }
  if (!symbols.empty()) json["portfolio"] = portfolio_json<Json>(*this, instruments);
  visit_provenance(*this, [&](const char* key, const auto& field) { json[key] = field; });
  checkpoint.metadata[kMetadataKey] = dump(json);
}

std::string data_sha256(std::span<const InstrumentBars> instruments) {
  if (instruments.size() == 1) return bars_sha256(instruments.front());
  std::vector<std::string> each(instruments.size());
  run_in_parallel(each.size(), [&](std::size_t at) {
    each[at] = instruments[at].symbol + bars_sha256(instruments[at]);
    return ok();
  }).IgnoreError();
  return runtime::sha256_of(absl::StrJoin(each, "\n"));
}

std::string table_sha256(const MarketOptions& options) {
  return options.instruments ? runtime::sha256_of(dump(*options.instruments)) : "";
}

}  // namespace ml
