#include "arguments.hpp"

#include <vector>

#include <CLI/CLI.hpp>

#include <ml/base/build.hpp>

namespace ml::cli {
namespace {

// An unset shell variable must not pass for "no file", which means the synthetic market.
std::string refuse_empty(const std::string& value) { return value.empty() ? "it is empty" : ""; }

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", concat("mltrade ", kVersion));
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n  mltrade inspect bars.csv\n  mltrade train --data bars.csv --out runs/first\n"
        "  mltrade evaluate runs/first\n  mltrade train --help");
    add_train();
    add_evaluate();
    add_data_commands();
    add_command(Command::kOptions, "options", "List every configuration key, as Markdown",
                "  mltrade options | grep costs");
  }

  Result<Arguments> parse(int argc, const char* const* argv) && {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForVersion& version) {
      return Arguments{.text = concat(version.what(), "\n")};
    } catch (const CLI::Success&) {
      return Arguments{.text = app_.help()};
    } catch (const CLI::ParseError& failure) {
      return usage_error(failure.what());
    }
    if (app_.get_subcommands().empty()) return usage_error("a command is needed, such as train");

    for (const std::string& assignment : assignments_) {
      ML_ASSIGN_OR_RETURN(Setting setting, parse_setting(assignment));
      arguments_.settings.push_back(std::move(setting));
    }
    arguments_.settings.insert(arguments_.settings.end(), flags_.begin(), flags_.end());
    return std::move(arguments_);
  }

 private:
  void add_train() {
    CLI::App& train = add_command(
        Command::kTrain, "train", "Train an agent, and score it on bars that it never saw",
        "  mltrade train\n  mltrade train --data bars.csv --set costs.spread_bps=4 --out runs/a\n"
        "  mltrade train runs/a/config.yaml --seed 1 --json");
    add_text(train, "CONFIG", "", arguments_.config, "A YAML file; --set and the flags beat it");
    add_key(train, "--data", "FILE", "data.file",
            "Bars to learn from (default: a synthetic market)");
    add_key(train, "--symbol", "NAME", "data.symbol", "Which one, where the file holds several");
    add_key(train, "--model", "NAME", "model", "What to train: dqn (default) or ppo");
    add_key(train, "--env", "NAME", "env.name", "market (default), cartpole or acrobot");
    add_key(train, "--device", "NAME", "device", "auto (default), cpu, cuda or cuda:N");
    add_key(train, "--path", "NAME", "path", "auto (default), reference, graph or fused");
    add_key(train, "--steps", "N", "steps", "Transitions, summed over environments");
    add_key(train, "--seed", "N", "seed", "Decides every random draw (default: 0)");
    add_text(train, "--out", "DIR", arguments_.run, "The run folder (default: a new one in runs/)");
    train.add_flag("--force", arguments_.force, "Replace the run in --out once this one is done");
    add_set(train);
    add_json(train);
  }

  void add_evaluate() {
    CLI::App& evaluate = add_command(Command::kEvaluate, "evaluate",
                                     "Score a run again, on its test span or on other data",
                                     "  mltrade evaluate runs/a --set costs.taker_fee_bps=5\n"
                                     "  mltrade evaluate runs/a --data newer.csv --json");
    add_text(evaluate, "RUN", "", arguments_.run, "A folder that train wrote").required();
    add_key(evaluate, "--data", "FILE", "data.file", "Score all of this file, not the test span");
    add_key(evaluate, "--symbol", "NAME", "data.symbol", "Which one, where the file holds several");
    add_text(evaluate, "--device", "NAME", arguments_.device,
             "Only checked: scoring runs on the CPU, so its result is the same");
    add_set(evaluate);
    add_json(evaluate);
  }

  void add_data_commands() {
    add_json(add_data_command(Command::kInspect, "inspect",
                              "Say what a data file holds, and what is suspicious in it",
                              "  mltrade inspect bars.csv\n"
                              "  mltrade inspect 'days/*.dbn.zst' --symbol ESU4 --json"));
    add_data_command(Command::kInit, "init",
                     "Print a commented configuration that fits a data file",
                     "  mltrade init bars.csv > run.yaml && mltrade train run.yaml");
    CLI::App& features = add_data_command(
        Command::kFeatures, "features", "Write the features of each bar as CSV",
        "  mltrade features bars.csv --set data.extra_features=[vix] --out features.csv");
    add_text(features, "--out", "FILE", arguments_.out, "A new file (default: standard output)");
    features.add_flag("--force", arguments_.force, "Replace the file in --out");
  }

  CLI::App& add_data_command(Command command, const char* name, const char* help,
                             const char* examples) {
    CLI::App& added = add_command(command, name, help, examples);
    add_key(added, "FILE,--data", "FILE", "data.file",
            "A file, a folder, a pattern in quotes, or - for standard input")
        .required();
    add_key(added, "--symbol", "NAME", "data.symbol", "Which one, where the file holds several");
    add_text(added, "--config", "FILE", arguments_.config,
             "A YAML file; --set and the flags beat it");
    add_set(added);
    return added;
  }

  CLI::App& add_command(Command command, const char* name, const char* help, const char* examples) {
    CLI::App* added = app_.add_subcommand(name, help);
    added->callback([this, command] { arguments_.command = command; });
    return *added->footer(concat("Examples:\n", examples));
  }

  static CLI::Option& add_text(CLI::App& command, const char* name, const char* type,
                               std::string& text, const char* help) {
    return *command.add_option(name, text, help)->type_name(type)->check(refuse_empty)->take_last();
  }

  // A flag that stands for a configuration key, which checks its value.
  CLI::Option& add_key(CLI::App& command, const char* flag, const char* type, const char* key,
                       const char* help) {
    const auto keep = [this, flag, key](const std::string& value) {
      flags_.push_back({.key = key, .value = value, .origin = flag});
    };
    CLI::Option* option = command.add_option_function<std::string>(flag, keep, help);
    return *option->type_name(type)->check(refuse_empty)->take_last();
  }

  void add_set(CLI::App& command) {
    command.add_option("--set", assignments_, "Any key that `mltrade options` lists; repeatable")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void add_json(CLI::App& command) {
    command.add_flag("--json", arguments_.json, "Print the result as one JSON object");
  }

  Status usage_error(std::string_view what) const {
    const auto chosen = app_.get_subcommands();
    return error(ErrorKind::kConfiguration, what, "; see mltrade ",
                 chosen.empty() ? "" : chosen.front()->get_name() + " ", "--help");
  }

  CLI::App app_{"Trains trading agents on market bars.", "mltrade"};
  Arguments arguments_;
  std::vector<std::string> assignments_;
  Settings flags_;
};

}  // namespace

Result<Arguments> parse_arguments(int argc, const char* const* argv) {
  return Parser().parse(argc, argv);
}

}  // namespace ml::cli
