// The commands that only read a data file.
#include <iostream>
#include <memory>

#include <ml/infra/catalog.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/config/starter.hpp>
#include <ml/infra/data/feature_table.hpp>
#include <ml/infra/data/inspect.hpp>
#include <ml/infra/output_file.hpp>

#include "command.hpp"

namespace ml::cli {
namespace {

Result<Inspection> run_inspect(InspectOptions more, const Call& call) {
  ML_ASSIGN_OR_RETURN(const RunConfig config, configure(call.settings, default_catalog()));
  return inspect(config.options.data_file, config.options.data, more);
}

Status write_panel_features(RunOptions options, const Call& call, std::ostream& out) {
  ML_ASSIGN_OR_RETURN(PanelFile file, read_panel(options.data_file, options.data));
  ML_RETURN_IF_ERROR(load_instruments(options, file.warnings));
  for (const std::string& warning : file.warnings) call.console.warning(warning);
  return write_features(file, options.market, out);
}

// The table can be far larger than the bars, so it is written as it goes.
Result<std::string> run_features(OutputFile output, const Call& call) {
  ML_ASSIGN_OR_RETURN(const RunConfig config, configure(call.settings, default_catalog()));
  const RunOptions& options = config.options;
  const auto write = [&](std::ostream& out) -> Status {
    if (!options.data.symbols.empty()) return write_panel_features(options, call, out);
    ML_ASSIGN_OR_RETURN(const BarFile file, read_bar_file(options.data_file, options.data));
    for (const std::string& warning : file.warnings) call.console.warning(warning);
    return write_features(file, options.market.session, out, options.market.features);
  };
  output.inputs = {options.data_file, options.instruments_file, call.config_file};
  ML_RETURN_IF_ERROR(output.path.empty() ? write(std::cout) : write_output(output, write));
  return "";
}

}  // namespace

Command inspect_command() {
  const auto own = std::make_shared<InspectOptions>();
  return {.name = "inspect",
          .help = "Say what a data file holds, and what is suspicious in it",
          .examples = {"mltrade inspect bars.csv", "mltrade inspect bars.csv --modes",
                       "mltrade inspect stocks.csv --symbols all",
                       "mltrade inspect 'days/*.dbn.zst' --symbol ESU4 --json"},
          .flags = data_flags(
              {{"--modes", "", &own->modes, "Also test for several regimes"}, json_flag()}),
          .run = [own](const Call& call) { return call.format(run_inspect(*own, call)); },
          .may_use_gpu = false};
}

Command init_command() {
  return {.name = "init",
          .help = "Print a commented configuration that fits a data file",
          .examples = {"mltrade init bars.csv > run.yaml && mltrade train run.yaml"},
          .flags = data_flags({}),
          .run = [](const Call& call) { return starter_config(call.settings, default_catalog()); },
          .may_use_gpu = false};
}

Command features_command() {
  const auto own = std::make_shared<OutputFile>();
  return {
      .name = "features",
      .help = "Write the features of each bar as CSV",
      .examples = {"mltrade features bars.csv --set data.extra_features=[vix] --out features.csv"},
      .flags = data_flags({{"--out", "FILE", &own->path, "A new file (default: standard output)"},
                           {"--force", "", &own->replace, "Replace the file in --out"}}),
      .run = [own](const Call& call) { return run_features(*own, call); },
      .may_use_gpu = false};
}

}  // namespace ml::cli
