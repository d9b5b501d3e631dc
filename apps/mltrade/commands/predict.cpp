#include <ml/infra/deploy/predict.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>

#include <ml/infra/catalog.hpp>

#include "bundle_arguments.hpp"
#include "commands/commands.hpp"
#include "cuda_libraries.hpp"

namespace ml::cli {
namespace {

struct PredictArguments {
  EnsembleArguments ensemble;
  StoreArguments store;
  std::string from;
  std::optional<std::int64_t> top;
  std::string device = "auto";
  std::string out;
  bool force = false;
};

Result<PredictSummary> write(const PredictArguments& arguments, const Call& call,
                             std::ostream& csv) {
  PredictOptions options{
      .data = call.settings, .from = arguments.from, .on_warning = [&](const std::string& text) {
        call.console.warning(text);
      }};
  ML_ASSIGN_OR_RETURN(options.trader, arguments.ensemble.options());
  ML_ASSIGN_OR_RETURN(const ModelRegistry store, arguments.store.store());
  std::vector<runtime::Bundle> bundles;
  for (const std::string& reference : arguments.ensemble.bundles) {
    ML_ASSIGN_OR_RETURN(bundles.emplace_back(), store.read(reference));
  }
  if (!arguments.top) return predict(bundles, options, std::cin, csv);
  if (bundles.size() > 1) return error(ErrorKind::kConfiguration, "--top takes one bundle");
  ML_RETURN_IF_ERROR(load_cuda_libraries());
  ML_ASSIGN_OR_RETURN(const Device device, select_device(arguments.device));
  const auto top = static_cast<int>(std::clamp<std::int64_t>(*arguments.top, 0, 1 << 30));
  return predict_top(bundles.front(), default_catalog(), top, device, options, csv);
}

// A file gets its name only once it is whole.
Result<PredictSummary> write_file(const PredictArguments& arguments, const Call& call) {
  std::error_code failure;
  const bool exists = std::filesystem::exists(arguments.out, failure);
  if (exists && (!arguments.force || !std::filesystem::is_regular_file(arguments.out, failure))) {
    return error(ErrorKind::kConfiguration, arguments.out, " exists; replace a file with --force");
  }
  const std::string draft = arguments.out + ".partial";
  std::ofstream file(draft);
  if (!file) return error(ErrorKind::kOther, arguments.out, ": cannot write the file");
  Result<PredictSummary> summary = write(arguments, call, file);
  if (summary.ok()) {
    std::filesystem::rename(draft, arguments.out);
  } else {
    std::filesystem::remove(draft, failure);
  }
  return summary;
}

Result<std::string> run(const PredictArguments& arguments, const Call& call) {
  if (call.json && arguments.out.empty()) {
    return error(ErrorKind::kConfiguration, "--json prints a summary, so the decisions need --out");
  }
  ML_ASSIGN_OR_RETURN(const PredictSummary summary, arguments.out.empty()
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
          .flags = own->store.flags(own->ensemble.flags(
              {{"--data", "FILE", Flag::Key{"data.file"}, "Bars, or - for lines on standard input",
                true},
               symbol_flag(),
               {"--from", "TIME", &own->from, "Start flat here; earlier bars only warm up"},
               {"--top", "K", &own->top,
                "Rank all the file's symbols, and write the best K at each time"},
               {"--device", "NAME", &own->device, "For --top: auto (default), cpu, cuda or cuda:N"},
               {"--out", "FILE", &own->out, "A new file (default: standard output)"},
               {"--force", "", &own->force, "Replace the file in --out"},
               set_flag(),
               json_flag()})),
          .run = [own](const Call& call) { return run(*own, call); },
          .may_use_gpu = false};
}

}  // namespace ml::cli
