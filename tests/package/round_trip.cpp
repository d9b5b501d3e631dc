// The public API from a file to a decision: round-trip BARS FOLDER
#include <filesystem>
#include <iostream>
#include <utility>

#include <ml/ml.hpp>

namespace {

ml::Status run(const std::string& file, const std::filesystem::path& folder) {
  const ml::Catalog catalog = ml::default_catalog();
  ML_ASSIGN_OR_RETURN(auto config,
                      ml::configure({{"data.file", file}, {"steps", "8192"}}, catalog));
  ML_ASSIGN_OR_RETURN(const auto summary, ml::train(std::move(config), catalog, {folder / "run"}));
  ML_RETURN_IF_ERROR(ml::export_bundle(summary.folder, catalog, folder / "bundle").status());
  ML_ASSIGN_OR_RETURN(auto trader, ml::runtime::Trader::open(folder / "bundle"));
  ML_ASSIGN_OR_RETURN(const ml::Bars bars, ml::read_bars(file));
  ml::runtime::Decision decision;
  for (const ml::Bar& bar : bars) {
    ML_ASSIGN_OR_RETURN(decision, trader.decide({bar}, {.equity = 1e5}));
  }
  std::cout << decision.action.index() << '\n';
  return ml::ok();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const ml::Status status = run(argv[1], argv[2]);
  if (!status.ok()) std::cerr << ml::message_of(status) << '\n';
  return status.ok() ? 0 : 1;
}
