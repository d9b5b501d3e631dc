// The examples, the benchmark, and the commands with other models and environments.
#include <filesystem>
#include <numbers>
#include <sstream>
#include <string>

#include "cli/program.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

using Catch::Contains;
using nlohmann::json;

// The number after the colon in a program's output.
double figure_from(const std::string& name) {
  const Outcome outcome = Program(name).run({});
  INFO(outcome.err);
  REQUIRE(outcome.exit_code == 0);
  return std::stod(outcome.out.substr(outcome.out.find(':') + 1));
}

TEST_CASE("the example with its own environment finds the shortest way") {
  CHECK(figure_from("example-own_environment") == Approx(4).epsilon(0.05));
}

TEST_CASE("the example with its own network keeps the pole up") {
  CHECK(figure_from("example-own_network") > 150);
}

TEST_CASE("the example with its own trainer gets a run folder and a backtest") {
  const Program program("example-own_trainer");
  const Outcome outcome = program.run({"run"});
  INFO(outcome.err);
  REQUIRE(outcome.exit_code == 0);
  const json summary = json::parse(read_text(program.dir().path() / "run/summary.json"));
  CHECK(summary.at("model") == "a2c");
  CHECK(summary.at("oracle_share") > 0.5);
  CHECK_THAT(read_text(program.dir().path() / "run/config.yaml"), Contains("learning_rate: 0.003"));
}

TEST_CASE("the example with a critical bandwidth in its loss makes two modes") {
  CHECK(figure_from("example-two_modes") < 0.01);
}

TEST_CASE("the benchmark of modes computes critical bandwidths") {
  const json result =
      Program("mltrade-bench").run({"modes", "--seconds", "0", "--set", "modes.samples=1"}).json();
  CHECK(result.at("iteration_us") > 0);
  // Two unit normals 4 apart merge where 1 + h^2 = 4, or sooner if one is heavier.
  CHECK(result.at("mean_bandwidth").get<double>() == Approx(std::numbers::sqrt3).epsilon(0.05));
}

TEST_CASE("the benchmark prints one line of JSON") {
  const auto [workload, steps] =
      GENERATE(table<std::string, int>({{"dqn-small", 256}, {"ppo-small", 256 * 64}}));
  const Outcome outcome = Program("mltrade-bench").run({workload, "--seconds", "0"});
  const json result = outcome.json();
  CHECK(outcome.out.find('\n') == outcome.out.size() - 1);
  CHECK(result.at("workload") == workload);
  CHECK(result.at("path") == "fused");
  CHECK(result.at("env_steps_per_s").get<double>() * result.at("iteration_us").get<double>() ==
        Approx(steps * 1e6).epsilon(0.01));
}

TEST_CASE("the benchmark runs the kernels that it is asked for, or says why it cannot") {
  const Program bench("mltrade-bench");
  const auto with = [&](const char* kernels) {
    return bench.run({"dqn-small", "--seconds", "0", "--device", "cpu", "--kernels", kernels});
  };
  CHECK(with("generic").json().at("kernels") == "generic");
  CHECK_THAT(with("sm90").err, Catch::Contains("'sm90' cannot run: they need a Hopper GPU"));
}

TEST_CASE("a control task gets its own defaults, and is scored by its mean return, twice alike") {
  const std::string model = GENERATE("dqn", "ppo");
  const Program program;
  program.run({"train", "--steps", "100", "--set", "synthetic.bars=500", "--out", "run", "--json"})
      .json();
  const json trained = program
                           .run({"train", "--env", "cartpole", "--model", model, "--steps", "24000",
                                 "--force", "--out", "run", "--json"})
                           .json();
  CHECK(trained.at("test").at("mean_return") >
        3 * trained.at("baselines").at("random").at("mean_return").get<double>());
  CHECK_THAT(read_text(program.dir().path() / "run/config.yaml"), Contains("gamma: 0.99\n"));
  CHECK_THAT(read_text(program.dir().path() / "run/metrics.jsonl"), Contains("action_share.0.1"));
  CHECK_FALSE(
      std::filesystem::exists(program.dir().path() / "run/equity.csv"));  // of the run before
  CHECK(program.run({"evaluate", "run", "--json"}).json().at("test") == trained.at("test"));
  CHECK(program.run({"evaluate", "run", "--set", "costs.impact=1"}).exit_code == 2);
}

TEST_CASE("weights from before the first update are never validated") {
  const Program program;
  program.run({"train", "--steps", "3200", "--set", "synthetic.bars=500", "--out", "run", "--json"})
      .json();
  std::istringstream lines(read_text(program.dir().path() / "run/metrics.jsonl"));
  int validations = 0;
  for (std::string line; std::getline(lines, line);) {
    const json entry = json::parse(line);
    if (entry.at("kind") != "validation") continue;
    ++validations;
    CHECK(entry.at("steps") > 2048);
  }
  CHECK(validations > 0);
}

TEST_CASE("a key that would have no effect is refused, with what it clashes with") {
  const auto [arguments, words] = GENERATE(table<Words, std::string>(
      {{{"train", "--set", "ppo.clip=0.1"}, "'ppo.clip' clashes with model=dqn"},
       {{"train", "--set", "dqn.atoms=11", "--set", "dqn.head=qr"},
        "dqn.atoms clashes with dqn.head"},
       {{"train", "--env", "acrobot", "--set", "costs.impact=1"},
        "costs.impact clashes with env.name=acrobot"}}));
  const Outcome outcome = Program().run(arguments);
  CHECK(outcome.exit_code == 2);
  CHECK_THAT(outcome.err, Contains(words));
}

TEST_CASE("every kind of agent trains on a market, and evaluate repeats its score") {
  const Words settings =
      GENERATE(Words{"model=ppo", "curiosity.weight=0.1"}, Words{"env.router=true", "dqn.head=iqn"},
               Words{"dqn.branching=false", "dqn.regime_heads=true", "dqn.head=qr"});
  Words arguments = {"train", "--steps", "3000",  "--out",
                     "run",   "--json",  "--set", "synthetic.bars=2000"};
  for (const std::string& setting : settings) arguments.insert(arguments.end(), {"--set", setting});
  const Program program;
  const json trained = program.run(arguments).json();
  CHECK(trained.at("test").at("bars") == 300);
  CHECK(program.run({"evaluate", "run", "--json"}).json().at("test") == trained.at("test"));
}

}  // namespace
}  // namespace ml::test
