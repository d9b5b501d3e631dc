// An environment of the user's own, in the catalog.
#include <stop_token>

#include <ml/infra/catalog.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/studies/tune.hpp>

#include "support/devices.hpp"
#include "support/run_fixture.hpp"
#include "support/toy_envs.hpp"

namespace ml::test {
namespace {

// An episode is cut after 6 steps, each of which earns at most 1.
struct OwnEnvironment {
  explicit OwnEnvironment(Device device = at::kCPU) {
    must(catalog.add_environment({.name = "matching",
                                  .make =
                                      [](const ControlOptions& options, Device) {
                                        return std::make_shared<Matching>(
                                            options.count, std::vector{4, 2}, at::kCPU);
                                      },
                                  .max_episode_steps = 6}));
    settings.push_back({"device", device.str()});
  }

  Result<RunSummary> run(const Destination& destination, const RunObserver& observer = {}) const {
    ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings, catalog));
    return train(std::move(config), catalog, destination, observer);
  }

  TempDir dir;
  Catalog catalog = default_catalog();
  Settings settings = {
      {"env.name", "matching"},      {"model", "ppo"},          {"steps", "9000"},
      {"ppo.horizon", "6"},          {"ppo.trunk", "32"},       {"ppo.gamma", "0.3"},
      {"ppo.learning_rate", "0.02"}, {"validation.count", "3"}, {"monitor.tensorboard", "false"}};
};

ML_DEVICE_TEST("a user's environment gets a run folder that resumes exactly, and is scored again") {
  const OwnEnvironment own(device);
  const RunSummary unbroken = must(own.run({own.dir.path() / "unbroken"}));
  const auto score = std::get<EpisodeScore>(unbroken.score);
  CHECK(score.env == "matching");
  CHECK(score.mean_return == 6);
  CHECK(score.random_mean_return < 4);
  CHECK(std::get<EpisodeScore>(must(evaluate(unbroken.folder, own.catalog)).score).mean_return ==
        6);
  check_error(evaluate(unbroken.folder, default_catalog()), ErrorKind::kCheckpoint,
              "must be one of market, cartpole, acrobot, not 'matching'");

  std::stop_source stop;
  const RunObserver stopping{.on_progress =
                                 [&](const Progress& progress) {
                                   if (progress.steps >= 4000) stop.request_stop();
                                 },
                             .stop = stop.get_token()};
  const Destination broken{.folder = own.dir.path() / "broken", .resume = true};
  CHECK(kind_of(own.run(broken, stopping).status()) == ErrorKind::kStopped);
  const RunSummary resumed = must(own.run(broken));
  CHECK(resumed.training.resumed_from_step >= 4000);
  CHECK(resumed.training.last_weights_sha256 == unbroken.training.last_weights_sha256);
}

TEST_CASE_METHOD(OwnEnvironment, "a user's environment is tuned") {
  settings.insert(settings.end(), {{"tune.trials", "4"},
                                   {"tune.particles", "4"},
                                   {"tune.default_space", "false"},
                                   {"space.ppo.learning_rate", "[1e-9, 0.02]"}});
  const TuneSummary study = must(tune(settings, catalog, {dir.path() / "study"}));
  CHECK(study.trials.at(study.best).value_of("ppo.learning_rate") == "0.02");
  CHECK(std::get<EpisodeScore>(study.winner.score).mean_return == 6);
}

TEST_CASE_METHOD(OwnEnvironment, "an environment that cannot be used is refused by name") {
  CHECK_FALSE(catalog.add_environment({.name = "market"}).ok());
  CHECK_FALSE(catalog.add_environment({.name = "cartpole"}).ok());
  must(catalog.add_environment({.name = "single", .make = [](const ControlOptions&, Device) {
                                  return std::make_shared<OneStep>(1, true, 1.0F, at::kCPU);
                                }}));
  settings.push_back({"env.name", "single"});
  check_error(run({dir.path() / "run"}), ErrorKind::kConfiguration, "'single' must make the 25");
}

}  // namespace
}  // namespace ml::test
