// The regression as a model, and as the baseline of every other.
#include <ml/infra/catalog.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

struct LinearFixture : RunFixture {
  LinearFixture() : RunFixture{.data = "", .catalog = default_catalog()} {}

  static Settings of(const char* model, const Settings& more = {}) {
    Settings settings = {{"model", model},
                         {"device", "cpu"},
                         {"synthetic.bars", "8000"},
                         {"synthetic.signal", "0.1"}};
    settings.insert(settings.end(), more.begin(), more.end());
    return settings;
  }

  static double linear_return(const Scorecard& score) {
    const auto found = std::ranges::find(score.baselines, "linear", &BaselineScore::name);
    REQUIRE(found != score.baselines.end());
    return found->performance.net_log_return;
  }
};

TEST_CASE_METHOD(LinearFixture, "the linear baseline of any run is what model=linear earns") {
  const RunSummary linear = must(run(of("linear")));
  const double earned = linear.scorecard().agent.net_log_return;
  CHECK(linear.scorecard().assessment.value_or(Assessment()).verdict == Verdict::kEdge);
  CHECK(must(resume(of("linear"))).weights_sha256 == linear.weights_sha256);
  CHECK(linear_return(must(run(of("ppo", {{"steps", "512"}}), true)).scorecard()) == earned);
  CHECK(linear_return(must(evaluate(out, catalog)).scorecard()) == earned);
  const Settings calmer = {{"sizing.target_volatility", "0.01"}};
  CHECK(linear_return(must(evaluate(out, catalog, calmer)).scorecard()) < earned / 10);
}

TEST_CASE_METHOD(LinearFixture,
                 "each fold of a walk-forward has its own regression, and it is tuned") {
  const WalkForwardSummary walk =
      must(walk_forward(of("linear", {{"walkforward.folds", "3"}}), catalog, {out}));
  CHECK(walk.score.agent.net_log_return > 0);
  CHECK(linear_return(walk.score) == walk.score.agent.net_log_return);
  const TuneSummary study =
      must(tune(of("linear", {{"tune.trials", "4"}}), catalog, {dir.path() / "study"}));
  CHECK(std::ranges::count(study.trials, TrialState::kFailed, &Trial::state) == 0);
}

TEST_CASE_METHOD(LinearFixture,
                 "a regression says that it found nothing, and what it cannot take") {
  const RunSummary flat = must(run(of("linear", {{"synthetic.signal", "0"}})));
  CHECK(flat.scorecard().agent.trades == 0);
  CHECK_THAT(flat.warnings,
             Catch::VectorContains<std::string>(
                 "the regression found nothing that pays for its costs, so it stays flat"));
  check_error(run(of("linear", {{"path", "fused"}}), true), ErrorKind::kConfiguration,
              "only the path");
  check_error(run(of("linear", {{"env.cost_ramp", "0"}}), true), ErrorKind::kConfiguration,
              "env.cost_ramp clashes");
  check_error(run({{"model", "linear"}, {"env.name", "cartpole"}}, true), ErrorKind::kConfiguration,
              "does not act in an environment");
}

TEST_CASE_METHOD(LinearFixture, "a stored baseline that lacks a field is refused by its name") {
  must(run(of("linear")));
  const std::filesystem::path file = out / "checkpoints" / "best.safetensors";
  const Checkpoint whole = must(load_checkpoint(file));
  for (const std::string field : {"inputs", "weights", "biases", "pays", "volatility"}) {
    Checkpoint damaged = whole;
    std::string& text = damaged.metadata.at("provenance");
    text.insert(text.find('"' + field + '"') + 1, "x");
    REQUIRE(save_checkpoint(damaged, file).ok());
    CHECK_THAT(message_of(evaluate(out, catalog).status()), Catch::Contains(field));
  }
}

}  // namespace
}  // namespace ml::test
