#include <iostream>
#include <string>

#include <ml/core/device/guarded.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/runs/evaluate.hpp>
#include <ml/infra/runs/train.hpp>

#include "arguments.hpp"
#include "console.hpp"

namespace ml::cli {
namespace {

Result<RunSummary> run_train(const Arguments& arguments, Console& console) {
  Settings settings;
  if (!arguments.config.empty()) {
    ML_ASSIGN_OR_RETURN(settings, read_settings(arguments.config));
  }
  settings.insert(settings.end(), arguments.settings.begin(), arguments.settings.end());
  const Registry catalog = default_catalog();
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings, catalog));
  return train(std::move(config), catalog, {.folder = arguments.run, .replace = arguments.force},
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

// What goes to standard output.
Result<std::string> output_of(const Arguments& arguments, Console& console) {
  if (arguments.command == Command::kPrint) return arguments.text;
  if (arguments.command == Command::kOptions) return options_reference(default_catalog());
  const auto command = arguments.command == Command::kTrain ? run_train : run_evaluate;
  ML_ASSIGN_OR_RETURN(const RunSummary summary, command(arguments, console));
  return arguments.json ? to_json(summary) : to_text(summary);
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
