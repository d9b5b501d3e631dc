#include <ml/infra/prediction/predict.hpp>

#include <iostream>
#include <memory>

#include <ext/stdio_filebuf.h>
#include <unistd.h>

#include <ml/infra/catalog.hpp>
#include <ml/infra/output_file.hpp>

#include "bundle_arguments.hpp"
#include "command.hpp"

namespace ml::cli {
namespace {

struct PredictArguments {
  EnsembleArguments ensemble;
  RegistryArguments store;
  StateArguments state;
  std::string from;
  std::optional<std::int64_t> top;
  std::string device = "auto";
  OutputFile out;
};

Result<PredictSummary> write(const PredictArguments& arguments, const Call& call,
                             std::ostream& csv) {
  PredictOptions options{.from = arguments.from,
                         .on_warning = [&](const std::string& text) { call.console.warning(text); },
                         .state_folder = arguments.state.chosen()};
  Settings limits;
  for (const Setting& setting : call.settings) {
    const bool is_limit =
        setting.key.starts_with("account.") || setting.key.starts_with("instrument.");
    (is_limit && !arguments.top ? limits : options.data).push_back(setting);
  }
  ML_ASSIGN_OR_RETURN(options.trader, arguments.ensemble.options(limits));
  ML_ASSIGN_OR_RETURN(const ModelRegistry store, arguments.store.open());
  std::vector<runtime::Bundle> bundles;
  for (const std::string& reference : arguments.ensemble.bundles) {
    ML_ASSIGN_OR_RETURN(bundles.emplace_back(), store.read(reference));
    options.state_name += store.lasting_name(reference) + '\n';
  }
  if (!arguments.top) {
    // Unlike std::cin, it can tell whether more has arrived.
    __gnu_cxx::stdio_filebuf<char> input(STDIN_FILENO, std::ios::in);
    std::istream lines(&input);
    return predict(bundles, options, lines, csv);
  }
  if (bundles.size() > 1) return error(ErrorKind::kConfiguration, "--top takes one bundle");
  ML_RETURN_IF_ERROR(load_cuda_libraries());
  ML_ASSIGN_OR_RETURN(const Device device, select_device(arguments.device));
  const auto top = static_cast<int>(std::clamp<std::int64_t>(*arguments.top, 0, 1 << 30));
  return predict_top(bundles.front(), default_catalog(), top, device, options, csv);
}

Result<PredictSummary> write_file(const PredictArguments& arguments, const Call& call) {
  OutputFile file = arguments.out;
  file.inputs = {arguments.store.key, arguments.store.registry};
  for (const Setting& setting : call.settings) {
    if (setting.key == "data.file" || setting.key == "instruments.file")
      file.inputs.emplace_back(std::get<std::string>(setting.value));
  }
  ML_ASSIGN_OR_RETURN(const ModelRegistry store, arguments.store.open());
  for (const std::string& reference : arguments.ensemble.bundles) {
    ML_ASSIGN_OR_RETURN(const std::filesystem::path folder, store.locate(reference));
    for (const auto& [name, bytes] : runtime::read_files(folder).value_or(runtime::BundleFiles()))
      file.inputs.push_back(folder / name);
  }
  PredictSummary summary;
  ML_RETURN_IF_ERROR(write_output(file, [&](std::ostream& csv) -> Status {
    ML_ASSIGN_OR_RETURN(summary, write(arguments, call, csv));
    return ok();
  }));
  return summary;
}

Result<std::string> run(const PredictArguments& arguments, const Call& call) {
  if (call.json && arguments.out.path.empty()) {
    return error(ErrorKind::kConfiguration, "--json prints a summary, so the decisions need --out");
  }
  ML_ASSIGN_OR_RETURN(const PredictSummary summary, arguments.out.path.empty()
                                                        ? write(arguments, call, std::cout)
                                                        : write_file(arguments, call));
  return call.json ? to_json(summary) : "";
}

}  // namespace

Command predict_command() {
  const auto own = std::make_shared<PredictArguments>();
  return {.name = "predict",
          .help = "Replay bars through the runtime, and write its decisions as CSV",
          .examples = {"mltrade predict bundles/a --data bars.csv --from 2025-01-01",
                       "tail -n +1 -f live.csv | mltrade predict bundles/a bundles/b --data -",
                       "mltrade predict bundles/a --data stocks.parquet --top 10"},
          .flags = own->store.flags(own->state.flags(own->ensemble.flags(
              {{"--data", "FILE", Flag::Key{"data.file"}, "Bars, or - for lines on standard input",
                true},
               symbol_flag(),
               symbols_flag(),
               {"--from", "TIME", &own->from, "Start flat here; earlier bars only warm up"},
               {"--top", "K", &own->top,
                "Rank all the file's symbols, and write the best K at each time"},
               {"--device", "NAME", &own->device, "For --top: auto (default), cpu, cuda or cuda:N"},
               {"--out", "FILE", &own->out.path, "A new file (default: standard output)"},
               {"--force", "", &own->out.replace, "Replace the file in --out"},
               set_flag(),
               json_flag()}))),
          .run = [own](const Call& call) { return run(*own, call); },
          .may_use_gpu = false};
}

}  // namespace ml::cli
