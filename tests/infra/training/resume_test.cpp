#include <csignal>
#include <fstream>
#include <stop_token>

#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <ml/infra/catalog.hpp>

#include "support/devices.hpp"
#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

RunObserver stopping_at(std::int64_t steps) {
  const std::stop_source source;
  return {.on_progress =
              [source = source, steps](const Progress& progress) mutable {
                if (progress.steps >= steps) source.request_stop();
              },
          .stop = source.get_token()};
}

// All that a run leaves, but for times and memory.
std::string outcome_of(const RunFixture& fixture, const RunSummary& summary) {
  std::string outcome = concat(summary.weights_sha256, summary.training.last_weights_sha256,
                               summary.training.steps, "\n");
  for (const std::string& line : fixture.lines("metrics.jsonl")) {
    auto figures = nlohmann::json::parse(line);
    figures.erase("seconds");
    figures.erase("memory_bytes");
    outcome += figures.dump() + '\n';
  }
  for (const std::string& warning : summary.training.warnings) outcome += warning;
  return outcome +
         weights_sha256(must(load_checkpoint(fixture.out / "checkpoints/best.safetensors")));
}

fs::path state_at(const RunFixture& fixture, int steps) {
  const std::string digits = concat(steps);
  return fixture.out / "checkpoints" /
         concat("state-", std::string(16 - digits.size(), '0'), digits, ".safetensors");
}

Settings with(Settings settings, const Settings& more) {
  settings.insert(settings.end(), more.begin(), more.end());
  return settings;
}

Settings small(const std::string& model) {
  const Settings shared = {{"model", model},
                           {"steps", "2048"},
                           {"validation.count", "4"},
                           {"env.episode_bars", "20"},
                           {model + ".environments", "32"},
                           {model + ".trunk", "16"}};
  if (model == "ppo") return with(shared, {{"ppo.horizon", "4"}});
  return with(shared, {{"dqn.warmup_steps", "256"}, {"dqn.batch", "32"}, {"dqn.n_step", "3"}});
}

TEST_CASE_METHOD(RunFixture, "a run that is stopped anywhere ends as an unbroken one does") {
  const std::string lag = GENERATE("0", "3");
  const Settings settings = {{"toy.script", "2,3,2,4,2,2,2,2,2,2"},
                             {"validation.count", "10"},
                             {"validation.patience", "2"},
                             {"validation.min_share", "0"},
                             {"validation.lag", lag}};
  data = dir.write("rising.csv", bars_csv({.drift = 0.002}));
  const RunSummary unbroken = must(run(settings));
  REQUIRE(unbroken.training.steps < 800);
  const std::string expected = outcome_of(*this, unbroken);
  CHECK(outcome_of(*this, must(resume(settings))) == expected);

  fs::remove_all(out);
  for (const int steps : {8, 80, 88, 168, 320, 400}) {
    check_error(resume(settings, stopping_at(steps)), ErrorKind::kStopped,
                concat("stopped at step ", steps));
  }
  const RunSummary resumed = must(resume(settings));
  CHECK(resumed.training.resumed_from_step == 400);
  CHECK(outcome_of(*this, resumed) == expected);
}

ML_DEVICE_TEST("an agent's run resumes exactly, and on the CPU wherever it began") {
  const RunFixture fixture{.catalog = default_catalog()};
  const Settings settings =
      with(small(GENERATE("dqn", "ppo")), {{"device", device.str()}, {"curiosity.weight", "0.1"}});
  const std::string expected = outcome_of(fixture, must(fixture.run(settings)));
  fs::remove_all(fixture.out);
  for (const int steps : {128, 896}) {
    CHECK(kind_of(fixture.resume(settings, stopping_at(steps)).status()) == ErrorKind::kStopped);
  }
  CHECK(outcome_of(fixture, must(fixture.resume(settings))) == expected);

  const RunSummary longer = must(fixture.resume(
      with(settings, {{"device", "cpu"}, {"path", "reference"}, {"steps", "2560"}})));
  CHECK(longer.training.resumed_from_step == 2048);
  CHECK(longer.training.steps == 2560);
  CHECK_THAT(longer.warnings,
             Catch::VectorContains(std::string("the path was fused and is now reference, so "
                                               "rounding may differ from an unbroken run's")));
}

TEST_CASE_METHOD(RunFixture, "a damaged state falls back to the one before") {
  const Settings settings = {{"checkpoint.every_steps", "100"}, {"validation.patience", "none"}};
  const std::string expected = outcome_of(*this, must(run(settings)));
  const fs::path newest = state_at(*this, 800);
  std::string bytes = read_text(newest);
  CHECK_FALSE(fs::exists(state_at(*this, 624)));
  SECTION("a flipped bit") { bytes[bytes.size() - 9] ^= 1; }
  SECTION("cut short") { bytes.resize(bytes.size() / 2); }
  SECTION("empty") { bytes.clear(); }
  std::ofstream(newest) << bytes;

  const RunSummary resumed = must(resume(settings));
  CHECK(resumed.training.resumed_from_step == 728);
  CHECK_THAT(resumed.warnings.at(0), Contains(newest.string()) && Contains("Falling back"));
  CHECK(outcome_of(*this, resumed) == expected);
  CHECK(read_text(newest.string() + ".damaged") == bytes);

  for (const int steps : {728, 800}) std::ofstream(state_at(*this, steps)) << bytes;
  const auto before = contents_of(out);
  check_error(resume(settings), ErrorKind::kCheckpoint, "No earlier checkpoint");
  CHECK(contents_of(out) == before);
}

TEST_CASE_METHOD(RunFixture, "other data or settings are refused by name, and harm nothing") {
  SECTION("after the end") { must(run()); }
  SECTION("before the first checkpoint") {
    CHECK_FALSE(
        run({}, false, {.on_progress = [](auto) { throw std::runtime_error("cut"); }}).ok());
  }
  const auto before = contents_of(out);
  check_error(resume({{"seed", "7"}, {"costs.spread_bps", "9"}}), ErrorKind::kConfiguration,
              "and is now '9', seed was '0' and is now '7'");
  check_error(resume({{"data.file", dir.write("more.csv", bars_csv({.count = 2001})).string()}}),
              ErrorKind::kData, "these are 2001 bars");
  check_error(train_into({out, true, true}, {}, {}), ErrorKind::kConfiguration, "--force");
  check_error(train_into({.resume = true}, {}, {}), ErrorKind::kConfiguration, "--out");
  CHECK(contents_of(out) == before);

  fs::rename(data, dir.path() / "moved.csv");
  data = dir.path() / "moved.csv";
  must(resume({{"checkpoint.keep", "5"}}));
  check_error(resume({{"steps", "8"}}), ErrorKind::kConfiguration, "steps already");
}

TEST_CASE("a resumed run keeps the sizes that it started with") {
  const RunFixture fixture{.catalog = default_catalog()};
  must(fixture.run({{"steps", "4096"}, {"validation.count", "1"}}));
  const auto sizes = [&] {
    std::vector<std::string> found;
    for (const Setting& setting : must(settings_to_resume(fixture.out))) {
      if (setting.key == "dqn.environments" || setting.key == "dqn.replay_capacity") {
        found.push_back(std::get<std::string>(setting.value));
      }
    }
    return found;
  };
  CHECK(sizes() == std::vector<std::string>{"32", "2080"});
  const Settings longer = {{"steps", "1000000"}, {"validation.count", "1"}};
  CHECK(kind_of(fixture.resume(longer, stopping_at(1)).status()) == ErrorKind::kStopped);
  CHECK(sizes() == std::vector<std::string>{"32", "2080"});
}

TEST_CASE_METHOD(RunFixture, "a write that fails is a clear error, and harms no earlier state") {
  const Settings settings = {{"checkpoint.every_steps", "16"}};
  const std::string expected = outcome_of(*this, must(run(settings)));
  fs::remove_all(out);
  CHECK_FALSE(resume(settings, stopping_at(16)).ok());
  const std::string kept = read_text(state_at(*this, 16));

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{kept.size() - 1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const auto failed =
      resume(settings, {.on_note = [&](const auto&) { setrlimit(RLIMIT_FSIZE, &full); }});
  setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));

  check_error(failed, ErrorKind::kCheckpoint, "0032.safetensors: cannot write the file");
  check_error(failed, ErrorKind::kCheckpoint,
              "The last good checkpoint is " + state_at(*this, 16).string());
  CHECK(read_text(state_at(*this, 16)) == kept);
  CHECK(outcome_of(*this, must(resume(settings))) == expected);
}

TEST_CASE_METHOD(RunFixture, "a finished run without a state is not started again over itself") {
  must(run({{"checkpoint.keep", "0"}}));
  const auto before = contents_of(out);
  check_error(resume(), ErrorKind::kCheckpoint, "has no state to go on from");
  CHECK(contents_of(out) == before);
}

TEST_CASE_METHOD(RunFixture,
                 "a replacement that is stopped leaves the old run, and can be resumed") {
  const Settings second = {{"seed", "1"},
                           {"steps", "400"},
                           {"validation.patience", "none"},
                           {"monitor.tensorboard", "true"}};
  const std::string expected = outcome_of(*this, must(run(second)));
  const std::size_t files = contents_of(out).size();
  must(run({{"monitor.tensorboard", "true"}}, true));
  const std::string old_summary = read_text(out / "summary.json");

  CHECK(kind_of(run(second, true, stopping_at(200)).status()) == ErrorKind::kStopped);
  CHECK(read_text(out / "summary.json") == old_summary);
  CHECK(outcome_of(*this, must(resume(second))) == expected);
  CHECK(contents_of(out).size() == files + 2);  // the state at the stop, and a second event file
}

TEST_CASE_METHOD(RunFixture, "what a kill leaves before the configuration is no obstacle") {
  fs::create_directories(out / "checkpoints");
  dir.write("run/checkpoints/origin.json", "{");
  dir.write("run/.partial-12", "# The");
  CHECK(must(resume()).training.resumed_from_step == 0);
  CHECK_FALSE(fs::exists(out / ".partial-12"));
}

}  // namespace
}  // namespace ml::test
