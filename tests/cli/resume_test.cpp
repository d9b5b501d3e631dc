#include <utility>

#include "cli/program.hpp"
#include "support/bar_files.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

// Runs "$@", and sends it the signal $0 twice once the run has another state.
constexpr const char* kInterrupter = R"sh(
  states() { ls run/checkpoints 2>/dev/null | grep state-; }
  before=$(states)
  "$@" &
  while [ "$(states)" = "$before" ] && kill -0 $!; do sleep 0.005; done
  kill -s "$0" $! $!
  wait $!
)sh";

TEST_CASE("signals save and exit, a kill frees the folder, and --out alone resumes exactly") {
  const Program program;
  program.dir().write("bars.csv", bars_csv());
  program.dir().write("run.yaml", R"(
steps: 65536
device: cpu
data.file: bars.csv
checkpoint.every_steps: 2048
validation: {count: 4, patience: none}
dqn: {trunk: [16], stream_width: 8, environments: 32, batch: 64, replay_capacity: 1024}
)");
  const auto whole = program.run({"train", "run.yaml", "--out", "whole", "--json"}).json();

  for (const auto& [signal, code] : {std::pair{"KILL", 137}, {"INT", 130}, {"TERM", 143}}) {
    const Outcome outcome = program.run({"train", "run.yaml", "--out", "run", "--resume"},
                                        {"bash", "-c", kInterrupter, signal});
    CAPTURE(signal, outcome.err);
    REQUIRE(outcome.exit_code == code);
    if (code != 137) CHECK_THAT(outcome.err, Catch::Contains("go on with --resume"));
  }
  const Outcome clash =
      program.run({"train", "--out", "run", "--resume", "--set", "dqn.gamma=0.5"});
  CHECK(clash.exit_code == 2);
  CHECK_THAT(clash.err, Catch::Contains("dqn.gamma was '0.7' and is now '0.5'"));

  const auto resumed = program.run({"train", "--out", "run", "--resume", "--json"}).json();
  CHECK(resumed.at("resumed_from_step") >= 3 * 2048);
  for (const char* key : {"weights_sha256", "last_weights_sha256", "test"}) {
    CHECK(resumed.at(key) == whole.at(key));
  }
}

}  // namespace
}  // namespace ml::test
