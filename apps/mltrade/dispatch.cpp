// The one file that knows CLI11.
#include <map>

#include <CLI/CLI.hpp>
#include <dlfcn.h>

#include <ml/base/build.hpp>

#include "command.hpp"

namespace ml::cli {
namespace {

// An unset shell variable must not pass for "no file", which means the synthetic market.
std::string refuse_empty(const std::string& value) { return value.empty() ? "it is empty" : ""; }

std::string examples_of(const std::vector<std::string>& examples) {
  std::string text = "Examples:";
  for (const std::string& example : examples) text += "\n  " + example;
  return text;
}

class Parser {
 public:
  explicit Parser(const std::vector<Command>& commands) {
    app_.set_version_flag("--version", concat("mltrade ", kVersion));
    app_.require_subcommand(0, 1);
    examples_[&app_] =
        examples_of({"mltrade inspect bars.csv", "mltrade train --data bars.csv --out runs/first",
                     "mltrade evaluate runs/first", "mltrade train --help"});
    for (const Command& command : commands) {
      CLI::App& added = *app_.add_subcommand(command.name, command.help);
      names_ += concat(names_.empty() ? "" : ", ", command.name);
      added.callback([this, &command] { chosen_ = &command; });
      examples_[&added] = examples_of(command.examples);
      for (const Flag& flag : command.flags) {
        std::visit([&](const auto& target) { add(added, flag, target)->required(flag.required); },
                   flag.target);
      }
    }
  }

  Result<std::string> run(int argc, const char* const* argv, Console& console) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForVersion& version) {
      return concat(version.what(), "\n");
    } catch (const CLI::Success&) {
      const std::vector<CLI::App*> chosen = app_.get_subcommands();
      const std::string help = app_.help();
      return concat(help.substr(0, help.find_last_not_of(" \n") + 1), "\n\n",
                    examples_.at(chosen.empty() ? &app_ : chosen.front()), "\n");
    } catch (const CLI::ParseError& failure) {
      if (!app_.get_subcommands().empty()) return usage_error(failure.what());
    }
    if (chosen_ == nullptr) {
      return usage_error(
          concat(argc > 1 ? concat("'", argv[1], "' is no command") : "a command is needed",
                 "; choose one of: ", names_));
    }

    Call call{.config_file = config_, .json = json_, .console = console};
    if (!config_.empty()) {
      ML_ASSIGN_OR_RETURN(call.settings, read_settings(config_));
    }
    for (const std::string& assignment : assignments_) {
      ML_ASSIGN_OR_RETURN(call.settings.emplace_back(), parse_setting(assignment));
    }
    call.settings.insert(call.settings.end(), keys_.begin(), keys_.end());
    if (chosen_->may_use_gpu) ML_RETURN_IF_ERROR(load_cuda_libraries());
    return chosen_->run(call);
  }

 private:
  static CLI::Option* one_value(CLI::Option* option, const Flag& flag) {
    return option->type_name(flag.type)->check(refuse_empty)->take_last();
  }

  static CLI::Option* add(CLI::App& command, const Flag& flag, bool* target) {
    return command.add_flag(flag.name, *target, flag.help);
  }

  static CLI::Option* add(CLI::App& command, const Flag& flag, std::vector<std::string>* target) {
    return command.add_option(flag.name, *target, flag.help)
        ->type_name(flag.type)
        ->check(refuse_empty);
  }

  static CLI::Option* add(CLI::App& command, const Flag& flag, auto* target) {
    return one_value(command.add_option(flag.name, *target, flag.help), flag);
  }

  CLI::Option* add(CLI::App& command, const Flag& flag, const Flag::Key& key) {
    const auto keep = [this, &flag, &key](const std::string& value) {
      keys_.push_back({.key = key.name, .value = value, .origin = flag.name});
    };
    return one_value(command.add_option_function<std::string>(flag.name, keep, flag.help), flag);
  }

  CLI::Option* add(CLI::App& command, const Flag& flag, Flag::Shared shared) {
    if (shared == Flag::Shared::kJson) return add(command, flag, &json_);
    if (shared == Flag::Shared::kConfig) return add(command, flag, &config_);
    return command.add_option(flag.name, assignments_, flag.help)
        ->type_name(flag.type)
        ->allow_extra_args(false);
  }

  Status usage_error(std::string_view what) const {
    const auto chosen = app_.get_subcommands();
    return error(ErrorKind::kConfiguration, what, "; see mltrade ",
                 chosen.empty() ? "" : chosen.front()->get_name() + " ", "--help");
  }

  CLI::App app_{
      "Trains trading agents on market bars, says whether they have an edge, and runs them.",
      "mltrade"};
  // Not as footers, whose lines later versions of CLI11 wrap and strip.
  std::map<const CLI::App*, std::string> examples_;
  std::string names_;
  const Command* chosen_ = nullptr;
  std::string config_;
  std::vector<std::string> assignments_;
  Settings keys_;
  bool json_ = false;
};

}  // namespace

Status load_cuda_libraries() {
  if (!kBuiltWithCuda || dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) return ok();
  if (dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_GLOBAL) != nullptr) return ok();
  return error(ErrorKind::kDevice, "cannot load LibTorch's CUDA libraries (", dlerror(),
               "); they need 2.2 GB of address space, so raise any ulimit -v, or run tools/setup");
}

Result<std::string> dispatch(const std::vector<Command>& commands, int argc,
                             const char* const* argv, Console& console) {
  return Parser(commands).run(argc, argv, console);
}

}  // namespace ml::cli
