#include <fstream>
#include <iostream>
#include <string>

#include <ml/core/device/guarded.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/config/starter.hpp>
#include <ml/infra/data/feature_table.hpp>
#include <ml/infra/data/inspect.hpp>
#include <ml/infra/runs/evaluate.hpp>
#include <ml/infra/runs/train.hpp>

#include "arguments.hpp"
#include "console.hpp"

namespace ml::cli {
namespace {

Result<Settings> settings_of(const Arguments& arguments) {
  Settings settings;
  if (!arguments.config.empty()) {
    ML_ASSIGN_OR_RETURN(settings, read_settings(arguments.config));
  }
  settings.insert(settings.end(), arguments.settings.begin(), arguments.settings.end());
  return settings;
}

Result<RunConfig> config_of(const Arguments& arguments) {
  ML_ASSIGN_OR_RETURN(const Settings settings, settings_of(arguments));
  return configure(settings, default_catalog());
}

Result<RunSummary> run_train(const Arguments& arguments, Console& console) {
  ML_ASSIGN_OR_RETURN(RunConfig config, config_of(arguments));
  return train(std::move(config), default_catalog(),
               {.folder = arguments.run, .replace = arguments.force},
               {.on_note = [&](const std::string& text) { console.note(text); },
                .on_warning = [&](const std::string& text) { console.warning(text); },
                .on_progress = [&](const Progress& progress) { console.progress(progress); }});
}

Result<RunSummary> run_evaluate(const Arguments& arguments, Console& console) {
  if (!arguments.device.empty()) ML_RETURN_IF_ERROR(select_device(arguments.device).status());
  ML_ASSIGN_OR_RETURN(RunSummary summary,
                      evaluate(arguments.run, default_catalog(), arguments.settings));
  for (const std::string& warning : summary.warnings) console.warning(warning);
  return summary;
}

Result<Inspection> run_inspect(const Arguments& arguments) {
  ML_ASSIGN_OR_RETURN(const RunConfig config, config_of(arguments));
  return inspect(config.options.data_file, config.options.data);
}

Result<std::string> run_init(const Arguments& arguments) {
  ML_ASSIGN_OR_RETURN(Settings settings, settings_of(arguments));
  return starter_config(std::move(settings), default_catalog());
}

// The table can be far larger than the bars, so it is written as it goes.
Status run_features(const Arguments& arguments, Console& console) {
  if (std::error_code absent;
      !arguments.force && std::filesystem::is_regular_file(arguments.out, absent)) {
    return error(ErrorKind::kConfiguration, arguments.out, " exists; replace it with --force");
  }
  ML_ASSIGN_OR_RETURN(const RunConfig config, config_of(arguments));
  const RunOptions& options = config.options;
  ML_ASSIGN_OR_RETURN(const BarFile file, read_bar_file(options.data_file, options.data));
  for (const std::string& warning : file.warnings) console.warning(warning);
  if (arguments.out.empty()) return write_features(file, options.market.session, std::cout);
  std::ofstream out(arguments.out);
  return with_context(write_features(file, options.market.session, out), arguments.out);
}

// What goes to standard output.
Result<std::string> output_of(const Arguments& arguments, Console& console) {
  const auto shown = [&](const auto& result) -> Result<std::string> {
    if (!result.ok()) return result.status();
    return arguments.json ? to_json(*result) : to_text(*result);
  };
  switch (arguments.command) {
    case Command::kTrain:
      return shown(run_train(arguments, console));
    case Command::kEvaluate:
      return shown(run_evaluate(arguments, console));
    case Command::kInspect:
      return shown(run_inspect(arguments));
    case Command::kInit:
      return run_init(arguments);
    case Command::kFeatures:
      ML_RETURN_IF_ERROR(run_features(arguments, console));
      return "";
    case Command::kOptions:
      return options_reference(default_catalog());
    case Command::kPrint:
      break;
  }
  return arguments.text;
}

Status run(int argc, const char* const* argv, Console& console) {
  ML_ASSIGN_OR_RETURN(const Arguments arguments, parse_arguments(argc, argv));
  ML_ASSIGN_OR_RETURN(const std::string output, output_of(arguments, console));
  console.end_bar();
  if (std::cout << output << std::flush) return ok();
  return error(ErrorKind::kOther, "cannot write the result to standard output");
}

}  // namespace
}  // namespace ml::cli

int main(int argc, char** argv) {
  ml::cli::Console console;
  const ml::Status status = ml::guarded([&] { return ml::cli::run(argc, argv, console); });
  if (status.ok()) return 0;
  console.error(ml::message_of(status));
  return ml::exit_code(ml::kind_of(status));
}
