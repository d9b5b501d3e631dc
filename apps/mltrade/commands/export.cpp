#include <ml/infra/export/export.hpp>

#include <memory>

#include <ml/infra/catalog.hpp>

#include "command.hpp"

namespace ml::cli {
namespace {

struct ExportArguments {
  std::string run;
  std::string out;
  std::string key;
  ExportOptions options;
};

Result<ExportSummary> run(ExportArguments arguments, const Call& call) {
  if (!arguments.key.empty()) {
    ML_ASSIGN_OR_RETURN(arguments.options.signer, runtime::PrivateKey::read(arguments.key));
  }
  ML_ASSIGN_OR_RETURN(ExportSummary summary, export_bundle(arguments.run, default_catalog(),
                                                           arguments.out, arguments.options));
  for (const std::string& warning : summary.warnings) call.console.warning(warning);
  return summary;
}

}  // namespace

Command export_command() {
  const auto own = std::make_shared<ExportArguments>();
  return {.name = "export",
          .help = "Write a run's model as a bundle, for predict, serve and the runtime",
          .examples = {"mltrade export runs/a --out bundles/a",
                       "mltrade export runs/a --out bundles/a --onnx --int8 --sign private.pem"},
          .flags = {{"RUN", "", &own->run, "A folder that train, tune or walkforward --final wrote",
                     true},
                    {"--out", "DIR", &own->out, "A new folder", true},
                    {"--onnx", "", &own->options.onnx, "Add model.onnx"},
                    {"--int8", "", &own->options.int8,
                     "Round the weights to int8, and report the effect"},
                    {"--aware", "N", &own->options.aware_updates,
                     "The same after N updates of quantization-aware training, such as 500"},
                    {"--sign", "PEM", &own->key, "Sign it with this Ed25519 private key"},
                    {"--force", "", &own->options.replace, "Replace the bundle in --out"},
                    json_flag()},
          .run = [own](const Call& call) { return call.format(run(*own, call)); },
          .may_use_gpu = false};
}

}  // namespace ml::cli
