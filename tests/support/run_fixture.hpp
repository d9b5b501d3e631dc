#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>  // before Catch2, whose CHECK must replace that of c10
#include <absl/strings/str_split.h>

#include <ml/infra/training/train.hpp>

#include "support/bar_files.hpp"
#include "support/catch.hpp"
#include "support/results.hpp"
#include "support/toy_model.hpp"

namespace ml::test {

// A folder with a file of bars, in which the toy model is trained.
struct RunFixture {
  TempDir dir;
  std::filesystem::path data = dir.write("bars.csv", bars_csv());
  std::filesystem::path out = dir.path() / "run";
  Catalog catalog = toy_catalog();

  Result<RunSummary> run(const Settings& settings = {}, bool replace = false,
                         const RunObserver& observer = {}) const {
    return train_into({out, replace}, settings, observer);
  }

  Result<RunSummary> resume(const Settings& settings = {}, const RunObserver& observer = {}) const {
    return train_into({.folder = out, .resume = true}, settings, observer);
  }

  Result<RunSummary> train_into(const Destination& destination, Settings settings,
                                const RunObserver& observer) const {
    settings.insert(settings.begin(), {{"model", catalog.entries().front().name},
                                       {"device", "cpu"},
                                       {"data.file", data.string()},
                                       {"monitor.tensorboard", "false"}});
    ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings, catalog));
    return train(std::move(config), catalog, destination, observer);
  }

  std::vector<std::string> lines(const char* name) const {
    return absl::StrSplit(read_text(out / name), '\n', absl::SkipEmpty());
  }
};

template <class T>
void check_error(const Result<T>& result, ErrorKind kind, const std::string& words) {
  CHECK_THAT(message_of(result.status()), Catch::Contains(words));
  CHECK(kind_of(result.status()) == kind);
}

}  // namespace ml::test
