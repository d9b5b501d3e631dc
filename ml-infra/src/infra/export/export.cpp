#include <ml/infra/export/export.hpp>

#include <algorithm>

#include <ml/base/storage/members.hpp>
#include <ml/core/device/guarded.hpp>

#include "infra/config/keys.hpp"
#include "infra/export/conversions.hpp"
#include "infra/export/current_verdict.hpp"
#include "infra/text/json.hpp"
#include "infra/text/strings.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> reading_of(DataOptions data) {
  data.symbol.clear();
  data.symbols.clear();
  data.extra_features.clear();
  std::map<std::string, std::string> changed;
  for (const auto& [key, value] : changed_keys(data)) changed[key] = value;
  return changed;
}

Status check_request(const SavedRun& saved, const ExportOptions& options) {
  if (!saved.options.is_on_bars()) {
    return error(ErrorKind::kConfiguration, "only a run that was trained on bars can be exported");
  }
  if (options.aware_updates < 0)
    return error(ErrorKind::kConfiguration, "--aware must be at least 0");
  if (holds_policy(saved.best) || (!options.onnx && !options.int8 && options.aware_updates == 0)) {
    return ok();
  }
  return error(ErrorKind::kConfiguration,
               "--onnx, --int8 and --aware are for agents of dense layers, and ",
               saved.training.model, " is none; export it without them");
}

void warn_of_unstated_steps(const runtime::Bundle& bundle, std::vector<std::string>& warnings) {
  const InstrumentOptions& common = bundle.market.instrument;
  if (bundle.is_portfolio()) {
    const auto lacks_steps = [&bundle](const std::string& symbol) {
      const Result<MarketOptions> own = options_of(symbol, bundle.market);
      return own.ok() && (!own->instrument.lot || !own->instrument.tick);
    };
    if (const auto count = std::ranges::count_if(bundle.symbols, lacks_steps); count > 0) {
      warnings.push_back(
          concat(count, " instruments lack a stated lot or a stated tick, so an order's size or",
                 " limit price may be off the exchange's steps; give both in instruments.file, and "
                 "train again"));
    }
    return;
  }
  if (!common.tick) {
    warnings.push_back(
        concat("limit prices are on a tick of ", bundle.fit.tick, ", which was",
               " inferred; if the venue's is another, set instrument.tick where it is served"));
  }
  if (!common.lot) {
    warnings.emplace_back(
        "orders are for any fraction of a unit, since the data shows no lot; set instrument.lot "
        "where it is served");
  }
}

Result<ExportSummary> write_export(const fs::path& source, const Catalog& catalog,
                                   const fs::path& folder, const ExportOptions& options) {
  ML_ASSIGN_OR_RETURN(const fs::path run, run_of(source));
  ML_ASSIGN_OR_RETURN(const SavedRun saved, open_run(run, catalog));
  ML_RETURN_IF_ERROR(check_request(saved, options));
  const RunOptions& trained = saved.options;
  ExportSummary summary{.folder = folder,
                        .bundle = {.model = trained.model,
                                   .weights = saved.best,
                                   .market = trained.market,
                                   .fit = saved.provenance.fit,
                                   .extra_features = trained.data.extra_features,
                                   .seed = trained.seed,
                                   .cost_margin = trained.forecast.cost_margin,
                                   .reading = reading_of(trained.data)},
                        .is_signed = options.signer.has_value()};
  runtime::Bundle& bundle = summary.bundle;
  bundle.symbols = saved.provenance.symbols;
  bundle.fits = saved.provenance.fits;
  ML_ASSIGN_OR_RETURN(const CurrentVerdict current, current_verdict(run, saved));
  bundle.source = {run.string(), weights_sha256(saved.best), current.verdict, current.reason};
  summary.warnings = current.warnings;
  if (holds_policy(saved.best)) {
    ML_ASSIGN_OR_RETURN(std::vector<Policy> members, policies_in(saved.best));
    if (options.int8 || options.aware_updates > 0) {
      ML_ASSIGN_OR_RETURN(std::tie(members, summary.quantization),
                          to_int8(saved, options.aware_updates));
      if (!current.verdict.empty())
        bundle.source.reason += " That is of the weights before they were rounded to int8.";
    }
    std::vector<Checkpoint> weights(members.size());
    std::ranges::transform(members, weights.begin(), [&](const Policy& member) {
      return agent_checkpoint(trained.model, member, saved.model->metadata().trained_steps);
    });
    bundle.weights = join_members(weights);
    if (options.onnx) bundle.onnx = onnx_model(members, bundle.fit);
  }
  if (!trained.data_file.empty()) warn_of_unstated_steps(bundle, summary.warnings);
  if (bundle.source.verdict != "edge") {
    summary.warnings.push_back(
        concat("the run has shown no edge, so this model may well lose money. ", current.reason));
  }
  ML_ASSIGN_OR_RETURN(const runtime::BundleFiles files, runtime::pack(bundle, options.signer));
  ML_ASSIGN_OR_RETURN(bundle, runtime::unpack(files));
  ML_RETURN_IF_ERROR(runtime::write_files(files, folder, options.replace));
  return summary;
}

}  // namespace

Result<ExportSummary> export_bundle(const fs::path& run, const Catalog& catalog,
                                    const fs::path& folder, const ExportOptions& options) {
  return guarded([&] { return write_export(run, catalog, folder, options); });
}

std::string to_text(const ExportSummary& summary) {
  const runtime::Bundle& bundle = summary.bundle;
  std::string text =
      line("Bundle", summary.folder.string(), summary.is_signed ? ", signed" : ", not signed") +
      line("Model", bundle.model, bundle.is_int8() ? " in int8" : " in fp32",
           bundle.onnx.empty() ? "" : ", with model.onnx") +
      line("SHA-256", bundle.sha256) +
      line("Verdict",
           bundle.source.verdict.empty() ? "There is none. " : bundle.source.verdict + ": ",
           bundle.source.reason);
  if (const auto& effect = summary.quantization) {
    text += line("Int8", absl::StrFormat("on %d validation bars it takes fp32's action on %.2f%% "
                                         "and its exposure on %.2f%%; the net "
                                         "log return goes from %.4g to %.4g",
                                         effect->bars, 100 * effect->action_agreement,
                                         100 * effect->exposure_agreement,
                                         effect->fp32_net_log_return, effect->int8_net_log_return));
  }
  return text;
}

std::string to_json(const ExportSummary& summary) {
  const runtime::Bundle& bundle = summary.bundle;
  Json json = {{"bundle", summary.folder.string()},
               {"model", bundle.model},
               {"precision", bundle.is_int8() ? "int8" : "fp32"},
               {"sha256", bundle.sha256},
               {"signed", summary.is_signed},
               {"onnx", !bundle.onnx.empty()},
               {"verdict", bundle.source.verdict.empty() ? Json() : Json(bundle.source.verdict)},
               {"reason", bundle.source.reason},
               {"quantization", nullptr},
               {"warnings", summary.warnings}};
  if (const auto& effect = summary.quantization) {
    json["quantization"] = {{"bars", effect->bars},
                            {"action_agreement", effect->action_agreement},
                            {"exposure_agreement", effect->exposure_agreement},
                            {"fp32_net_log_return", effect->fp32_net_log_return},
                            {"int8_net_log_return", effect->int8_net_log_return}};
  }
  return dump(json, 2) + '\n';
}

}  // namespace ml
