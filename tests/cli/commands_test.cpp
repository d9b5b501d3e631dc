#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <ml/base/build.hpp>

#include "cli/program.hpp"
#include "configuration_page.hpp"
#include "support/bar_files.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;

constexpr const char* kTinyConfig = R"(
steps: 2048
device: cpu
data.file: bars.csv
validation.count: 4
dqn: {trunk: [16], stream_width: 8, atoms: 11, environments: 32, batch: 32, warmup_steps: 256}
)";

struct Shell : Program {
  Shell() {
    dir().write("bars.csv", bars_csv());
    dir().write("tiny.yaml", kTinyConfig);
  }

  json train(Words more) const {
    more.insert(more.begin(), {"train", "tiny.yaml", "--json"});
    return run(more).json();
  }
};

}  // namespace

TEST_CASE_METHOD(Shell, "train gives one JSON object and a run folder, and evaluate the same") {
  const Outcome outcome = run({"train", "tiny.yaml", "--json"});
  const json result = outcome.json();
  CHECK(result.at("model") == "dqn");
  CHECK(result.at("device") == "cpu");
  CHECK(result.at("path") == "fused");
  CHECK(result.at("kernels") == "tiled");
  CHECK(result.at("precision") == "fp32");
  CHECK(result.at("steps") == 2048);
  CHECK(result.at("resumed_from_step") == 0);
  CHECK(result.at("env_steps_per_s") == 2048 / result.at("seconds").get<double>());
  for (const char* key : {"weights_sha256", "last_weights_sha256"}) {
    CHECK_THAT(result.at(key), Catch::Matches("[0-9a-f]{64}"));
  }
  json scores = result.at("baselines");
  scores["agent"] = result.at("test");
  CHECK(scores.size() == 6);
  for (const char* name : {"agent", "flat", "buy_and_hold", "random", "moving_average", "linear"}) {
    CHECK(scores.at(name).at("bars") == 300);
    for (const char* key : {"net_log_return", "sharpe", "max_drawdown", "trades"}) {
      CHECK(scores.at(name).contains(key));
    }
  }
  CHECK_THAT(outcome.err, Contains("100%") && Contains("steps/s") && !Contains("\r") &&
                              !Contains("\x1b") && Contains("warning: the training span is short"));

  const std::string folder = result.at("run");
  CHECK_THAT(folder, Catch::StartsWith("runs/"));
  CHECK(json::parse(read_text(dir().path() / folder / "summary.json")) == result);
  CHECK(run({"evaluate", folder, "--json"}).json() == result);
  CHECK_THAT(run({"evaluate", folder, "--device", "cpu", "--set", "costs.impact=2"}).out,
             Contains("impact 2\n") && Contains("our assumption") && Contains("buy_and_hold"));
  CHECK(run({"evaluate", folder, "--data", "bars.csv", "--json"}).json().at("test").at("bars") >
        1900);
}

TEST_CASE_METHOD(Shell, "a seed, or the saved configuration, repeats a run") {
  const json first = train({"--seed", "5", "--out", "first"});
  const json same = train({"--set", "seed=5"});
  const json other = train({"--seed", "6", "--set", "seed=5"});  // the flag wins
  const json repeated =
      Program().run({"train", dir().path() / "first/config.yaml", "--json"}).json();
  for (const char* key : {"weights_sha256", "last_weights_sha256"}) {
    CHECK(same.at(key) == first.at(key));
    CHECK(repeated.at(key) == first.at(key));
    CHECK(other.at(key) != first.at(key));
  }
  CHECK(repeated.at("test") == first.at("test"));
  CHECK(same.at("run") != other.at("run"));
}

TEST_CASE_METHOD(Shell, "multiplying the test span by 1,000 changes no trained weight") {
  dir().write("scaled.csv", bars_csv({.scaled_from = 1700}));
  const json plain = train({});
  const json scaled = train({"--data", "scaled.csv"});
  CHECK(scaled.at("weights_sha256") == plain.at("weights_sha256"));
  CHECK(scaled.at("last_weights_sha256") == plain.at("last_weights_sha256"));
  CHECK(scaled.at("baselines") != plain.at("baselines"));
}

TEST_CASE_METHOD(Shell, "a short file gets a warning and settings that fit it") {
  dir().write("short.csv", bars_csv({.count = 200}));
  const Outcome outcome = run({"train", "--data", "short.csv", "--device", "cpu", "--json"});
  CHECK(outcome.json().at("planned_steps") < 10'000);
  CHECK_THAT(outcome.err, Contains("warning: the training span is short") &&
                              Contains("warning: the scored span is short") &&
                              !Contains("nothing is learned"));
}

TEST_CASE_METHOD(Shell, "bad input gets its exit code and its cause, and harms no run") {
  train({"--out", "run"});
  dir().write("empty.csv", "");
  dir().write("short.csv", bars_csv({.count = 50}));
  dir().write("impossible.csv", bars_csv() + "2024-06-01T00:00:00Z,102,101.2,103.5,102,1\n");
  dir().write("typo.yaml", "seed: 1\ndqn:\n  atom: 11\n");
  const auto before = contents_of(dir().path());

  const auto check = [&](const Words& arguments, int exit_code, const std::string& cause) {
    const Outcome outcome = run(arguments);
    CAPTURE(arguments);
    CHECK(outcome.exit_code == exit_code);
    CHECK_THAT(outcome.err, Contains("error: ") && Contains(cause) && !Contains("frame #"));
    CHECK(outcome.out.empty());
    CHECK(contents_of(dir().path()) == before);
  };
  const auto forced = [](Words more) {
    more.insert(more.begin(), {"train", "tiny.yaml", "--out", "run", "--force", "--json"});
    return more;
  };
  check(forced({"--data", "missing.csv"}), 3, "missing.csv");
  check(forced({"--data", "empty.csv"}), 3, "empty.csv: the file is empty");
  check(forced({"--data", "short.csv"}), 3, "short.csv: the data is too short: it has 50 bars");
  check(forced({"--data", "impossible.csv"}), 3,
        "impossible.csv:2002: high 101.2 is below low 103.5");
  check({"train", "typo.yaml", "--out", "run", "--force"}, 2,
        "typo.yaml:3: unknown key 'dqn.atom'; did you mean 'dqn.atoms'?");
  check(forced({"--set", "costs.spread_bps=-1"}), 2, "--set: costs.spread_bps must be a number");
  check(forced({"--steps", "0"}), 2, "--steps: steps must be a whole number");
  check(forced({"--device", "cuda:99"}), 4, "device 'cuda:99' is not here");
  check(forced({"--path", "graph"}), 2, "graph");
  check(forced({"--env", "pong"}), 2, "must be one of market");
  check({"train", "--env", "cartpole", "--set", "env.cost_ramp=0"}, 2,
        "env.cost_ramp clashes with env.name=cartpole");
  check(forced({"--data", ""}), 2, "--data: it is empty");
  check(forced({"--set", "seed"}), 2, "--set takes key=value");
  check(forced({"--sead", "1"}), 2, "see mltrade train --help");
  check({"train", "missing.yaml"}, 2, "missing.yaml");
  check({"train", "tiny.yaml", "--out", "run"}, 2, "--force");
  check({"evaluate", "nowhere"}, 3, "nowhere: no run is here");
  check({}, 2, "a command is needed");
  check({"trian"}, 2, "'trian' is no command; choose one of: train, evaluate, ");
}

TEST_CASE_METHOD(Shell, "a terminal gets a bar, and colour unless NO_COLOR is set") {
  const Outcome coloured = run_on_terminal({"train", "tiny.yaml"}, {"TERM=xterm", "NO_COLOR="});
  CHECK_THAT(coloured.err, Contains("\r[====") && Contains(" left") && Contains("\x1b[33m"));
  CHECK_THAT(coloured.out, Contains("net log return") && !Contains("\x1b"));
  CHECK_THAT(run_on_terminal({"train", "tiny.yaml"}, {"TERM=xterm", "NO_COLOR=1"}).err,
             Contains("\r[====") && Contains("warning: ") && !Contains("\x1b"));
}

TEST_CASE_METHOD(Program,
                 "the version is printed, and each command's help has examples of its flags") {
  const Outcome version = run({"--version"});
  CHECK(version.exit_code == 0);
  CHECK(version.out == concat("mltrade ", kVersion, "\n"));
  const std::string all = run({"--help"}).out;
  // Later versions of CLI11 write it in capitals.
  const std::size_t list = absl::AsciiStrToLower(all).find("subcommands:\n");
  int commands = 0;
  for (const absl::string_view line :
       absl::StrSplit(all.substr(list, all.find("\n\n", list) - list), "\n  ")) {
    const std::string command(line.substr(0, line.find(' ')));
    if (command.empty() || command.ends_with(':')) continue;
    ++commands;
    const Outcome help = run({command, "--help"});
    CHECK(help.exit_code == 0);
    const std::pair<std::string, std::string> parts = absl::StrSplit(help.out, "Examples:");
    CHECK_THAT(parts.second, Catch::StartsWith("\n  mltrade " + command));
    for (const absl::string_view word : absl::StrSplit(parts.second, absl::ByAnyChar(" \n"))) {
      if (word.substr(0, 2) == "--") CHECK_THAT(parts.first, Contains(concat(word, " ")));
    }
  }
  CHECK(commands >= 13);
}

TEST_CASE_METHOD(Program, "docs/configuration.md is current") {
  INFO("regenerate it: ./run options > docs/configuration.md");
  CHECK(run({"options"}).out == kConfigurationPage);
}

TEST_CASE_METHOD(Program, "train takes a real file as it is", "[data]") {
  const json result = run({"train", "--data", fs::absolute(data_file("series/BTC_USD-Hourly.csv")),
                           "--steps", "8192", "--set", "validation.count=1", "--json"})
                          .json();
  CHECK(result.at("path") == "fused");
  CHECK(result.at("periods_per_year").get<double>() == Approx(8766).epsilon(0.01));
}

TEST_CASE_METHOD(Program, "on a GPU train runs fused in fp16, and repeats itself", "[gpu]") {
  const json first = run({"train", "--set", "synthetic.bars=20000", "--steps", "200000", "--out",
                          "first", "--json"})
                         .json();
  CHECK(first.at("device") == "cuda:0");
  CHECK(first.at("path") == "fused");
  CHECK(first.at("precision") == "fp16");
  const json second = run({"train", "first/config.yaml", "--json"}).json();
  CHECK(second.at("weights_sha256") == first.at("weights_sha256"));
  CHECK(second.at("last_weights_sha256") == first.at("last_weights_sha256"));
  CHECK(run({"evaluate", "first", "--json"}, {"CUDA_VISIBLE_DEVICES="}).json() == first);
}

}  // namespace ml::test
