#pragma once

#include <cstdint>
#include <string>

#include <ml/base/status.hpp>
#include <ml/infra/config/settings.hpp>

namespace ml::cli {

enum class Command : std::uint8_t {
  kPrint,
  kTrain,
  kEvaluate,
  kInspect,
  kInit,
  kFeatures,
  kOptions
};

struct Arguments {
  Command command = Command::kPrint;
  std::string text;    // to print: the help or the version
  std::string config;  // the YAML file
  std::string run;     // the folder to write or to evaluate
  std::string out;     // the file to write, in place of standard output
  std::string device;  // as evaluate was given it
  Settings settings;   // those of --set, then those of the flags
  bool force = false;
  bool json = false;
};

// Wrong usage is a configuration error.
Result<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace ml::cli
