#include <rapidcheck.h>

#include <ml/infra/config/run_config.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/results.hpp"
#include "support/toy_model.hpp"

namespace ml::test {
namespace {

Result<RunConfig> from_yaml(const std::string& yaml, const Settings& later = {}) {
  const TempDir dir;
  ML_ASSIGN_OR_RETURN(Settings settings, read_settings(dir.write("run.yaml", yaml)));
  settings.insert(settings.begin(), Setting{.key = "model", .value = "toy"});
  settings.insert(settings.end(), later.begin(), later.end());
  return configure(settings, toy_catalog());
}

std::string yaml_of(RunConfig& config) {
  OptionSet options;
  declare(options, config);
  return to_yaml(options);
}

}  // namespace

TEST_CASE("a configuration reads the same however it is spelled") {
  const std::string yaml = GENERATE(
      "seed: 3\ncosts:\n  spread_bps: 4\n", "costs.spread_bps: 4.0\nseed: '3'",
      "version: 1\nseed: 3 # mine\ncosts: {spread_bps: 4}\nsplit:\n  # test: 0.2\ndata: {}\n",
      "\xEF\xBB\xBFseed: 3\r\ncosts:\r\n    spread_bps: 4\r\n",
      "seed:\t3\ncosts:\n\tspread_bps: 40e-1\n", "seed: 0_3\rcosts:\r  spread_bps: 4\r",
      "seed:\u00A03\ncosts:\n\tspread_bps: 4\n    impact: auto\n",
      "---\nseed: 3\ncosts.spread_bps: 4\n---\n", R"({"seed": 3, "costs": {"spread_bps": 4}})");
  CAPTURE(yaml);
  const RunConfig config = must(from_yaml(yaml));
  CHECK(config.options.seed == 3);
  CHECK(config.options.market.costs == CostOptions{.spread_bps = 4});
}

TEST_CASE("a later setting beats an earlier one") {
  const RunConfig config =
      must(from_yaml("seed: 1\nsteps: 5\n",
                     {must(parse_setting("seed = 2")), must(parse_setting("data.file=a=b.csv"))}));
  CHECK(config.options.seed == 2);
  CHECK(config.options.steps == 5);
  CHECK(config.options.data_file == "a=b.csv");
  CHECK(must(from_yaml("# nothing\n")).options.seed == 0);
}

TEST_CASE("a wrong configuration gives its line and its cause") {
  const auto [yaml, message] = GENERATE(table<std::string, std::string>({
      {"seed: 1\ncosts:\n  spred_bps: 2\n",
       "run.yaml:3: unknown key 'costs.spred_bps'; did you mean 'costs.spread_bps'?"},
      {"\nsplit.test: 1.5\n", "run.yaml:2: split.test must be a number from"},
      {"seed: 1\nseed: 2\n", "run.yaml:2: 'seed' is already set at"},
      {"costs.impact: 1\ncosts:\n  impact: 2\n", "run.yaml:3: 'costs.impact' is already set at"},
      {"costs: 5\n", "run.yaml:1: 'costs' is a section"},
      {"costs:\n  - impact: 1\n", "run.yaml:1: the list under 'costs' must hold plain values"},
      {"seed: [1, 2]\n", "run.yaml:1: seed must be a whole number"},
      {"seed:\n", "run.yaml:1: seed has no value"},
      {"? [a]\n: 1\n", "run.yaml:1: a key must be a name"},
      {"seed: 1\n  steps: 2\n", "run.yaml:2: not valid YAML"},
      {"time,close\n1,2\n", "pass it with --data"},
      {"seed: 1\n---\nseed: 2\n", "run.yaml:3: a second YAML document"},
      {"version: 3\n", "run.yaml:1: this mltrade reads configurations of version 1 or 2, not '3'"},
      {"seed: 1\nmodel: dqm\n", "run.yaml:2: unknown model 'dqm'; choose one of: toy"},
      {"a: &loop {b: *loop}\n", "the limits are"},
      {std::string(2'000'000, '#'), "at most 1 MiB"},
  }));
  const Status status = from_yaml(yaml).status();
  CHECK(kind_of(status) == ErrorKind::kConfiguration);
  CHECK_THAT(message_of(status), Catch::Contains(message));
}

TEST_CASE("a saved configuration restores every value") {
  CHECK(rc::check([](const std::string& text, std::uint64_t seed) {
    RunConfig config = must(from_yaml("toy.script: [1, 2]\nvalidation.patience: none\n"));
    config.options.data_file = text;
    config.options.seed = seed;
    config.options.market.costs.impact = 1 / (3 + static_cast<double>(seed));
    RunConfig restored = must(from_yaml(yaml_of(config)));
    RC_ASSERT(restored.options.data_file == text);
    RC_ASSERT(restored.options.market.costs.impact == config.options.market.costs.impact);
    RC_ASSERT(yaml_of(restored) == yaml_of(config));
  }));
}

TEST_CASE("the reference page covers a user's model") {
  CHECK_THAT(options_reference(toy_catalog()),
             Catch::Contains("## toy\n\nA linear rule.") &&
                 Catch::Contains("| `toy.script` | `[]` | a list of whole numbers from 0 to 4 | "
                                 "Exposures \\| one a checkpoint. |\n"));
}

}  // namespace ml::test
