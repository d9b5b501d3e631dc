#include <ml/infra/compare.hpp>

#include <memory>

#include <ml/infra/output_file.hpp>
#include <ml/infra/report/report.hpp>

#include "command.hpp"

namespace ml::cli {
namespace {

struct CompareArguments {
  std::vector<std::string> runs;
  OutputFile report;
};

Result<Comparison> run(const CompareArguments& arguments, const Call& call) {
  const std::vector<std::filesystem::path> folders(arguments.runs.begin(), arguments.runs.end());
  ML_ASSIGN_OR_RETURN(Comparison comparison, compare(folders));
  for (const std::string& warning : comparison.warnings) call.console.warning(warning);
  if (arguments.report.path.empty()) return comparison;
  ML_RETURN_IF_ERROR(write_output({arguments.report.path, arguments.report.replace, folders},
                                  [&](std::ostream& out) {
                                    out << to_html(comparison);
                                    return ok();
                                  }));
  return comparison;
}

}  // namespace

Command compare_command() {
  const auto own = std::make_shared<CompareArguments>();
  return {
      .name = "compare",
      .help = "Put runs side by side, and say whether their difference could be luck",
      .examples = {"mltrade compare runs/a runs/b", "mltrade compare runs/* --report runs.html"},
      .flags = {{"RUN", "", &own->runs, "Folders that train, backtest, walkforward or tune wrote",
                 true},
                {"--report", "FILE", &own->report.path,
                 "Write the result as a page to this new file"},
                {"--force", "", &own->report.replace, "Replace the file in --report"},
                json_flag()},
      .run = [own](const Call& call) { return call.format(run(*own, call)); },
      .may_use_gpu = false};
}

}  // namespace ml::cli
