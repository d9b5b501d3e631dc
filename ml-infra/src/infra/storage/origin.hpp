#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <ml/base/options.hpp>

namespace ml {

// The keys device, path and precision, which change the rounding and nothing else.
bool is_execution_key(const std::string& key);

// The data and the settled options that a run started with, and that it must resume with.
// config.yaml does not serve, since people edit it.
struct Origin {
  std::string data;  // TrainingTask::identity()
  std::map<std::string, std::string> settings;

  static Origin of(std::string data, const OptionSet& options);
  static Result<Origin> read(const std::filesystem::path& file);
  Status write(const std::filesystem::path& file) const;

  // Gives the options that are at auto the values that the run chose. Its path and precision carry
  // over only to the same kind of device, and its device only if that is here.
  Status settle(OptionSet& options) const;

  // An error that names each difference, but for what may change: the steps, where the data is,
  // how it runs, and what is written and reported.
  Status check_same(const Origin& now) const;

  // Of the changes that make the rest of the run differ from an unbroken one.
  std::vector<std::string> warnings(const Origin& now) const;
};

}  // namespace ml
