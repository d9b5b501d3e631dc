#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/infra/config/settings.hpp>

#include "console.hpp"

namespace ml::cli {

struct Flag {
  struct Key {  // the flag stands for this configuration key, which checks its value
    std::string name;
  };
  enum class Shared : std::uint8_t { kConfig, kSet, kJson };

  std::string name;  // "--out", or a word in capitals for an argument without a flag
  std::string type;  // "DIR"
  std::variant<Key, Shared, std::string*, std::filesystem::path*, bool*,
               std::optional<std::int64_t>*, int*, std::optional<double>*,
               std::vector<std::string>*>
      target;
  std::string help;
  bool required = false;
};

using Flags = std::vector<Flag>;

// What every command is given.
struct Call {
  Settings settings;  // those of the YAML file, then of --set, then of the flags
  std::string config_file;
  bool json = false;
  Console& console;

  template <class T>
  Result<std::string> format(const Result<T>& result) const {
    if (!result.ok()) return result.status();
    return json ? to_json(*result) : to_text(*result);
  }
};

struct Command {
  std::string name;
  std::string help;
  std::vector<std::string> examples;
  Flags flags;                                          // they point into what `run` holds
  std::function<Result<std::string>(const Call&)> run;  // returns what goes to standard output
  bool may_use_gpu = true;
};

// Flags that several commands take.
Flag set_flag();
Flag json_flag();
Flag symbol_flag();
Flag symbols_flag();
Flag prior_trials_flag();
Flag quotes_flag();
Flag trades_flag();
Flags data_flags(const Flags& more);      // a data file, and the settings that say how to read it
Flags training_flags(const Flags& more);  // a configuration, and the keys that are set most often

Command train_command();
Command evaluate_command();
Command backtest_command();
Command compare_command();
Command calibrate_command();
Command walkforward_command();
Command tune_command();
Command export_command();
Command predict_command();
Command models_command();
Command serve_command();
Command inspect_command();
Command init_command();
Command features_command();
Command options_command();
Command doctor_command();

// Loads the CUDA part of LibTorch, which the program starts without (see cmake/DeferCuda.cmake),
// on a machine that has NVIDIA's driver. It must come before any use of tensors, since ATen looks
// for its CUDA part only once.
Status load_cuda_libraries();

// Runs the command that the arguments name. Wrong usage is a configuration error.
Result<std::string> dispatch(const std::vector<Command>& commands, int argc,
                             const char* const* argv, Console& console);

}  // namespace ml::cli
