#include <map>
#include <sstream>

#include "cli/program.hpp"
#include "support/bar_files.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

using Catch::Contains;
using nlohmann::json;

constexpr int kTrials = 8;

Words tune_into(const char* folder) {
  return {"tune", "--out",    folder, "--resume",  "--json", "--data",   "=1+1.csv", "--steps",
          "1024", "--trials", "8",    "--workers", "1",      "--device", "cpu",      "small.yaml"};
}

// DQN's own space, with its largest sizes held.
struct Studies : Program {
  Studies() {
    dir().write("=1+1.csv", bars_csv());
    dir().write("small.yaml",
                "tune.particles: 4\nvalidation.count: 3\ndqn: {batch: 32, stream_width: 16}\n");
  }

  std::string ledger(const std::string& folder) const {
    const std::string text = read_text(dir().path() / folder / "trials.jsonl");
    return text.substr(0, text.rfind('\n') + 1);
  }

  // Without what the clock and the machine decide.
  std::map<int, json> trials(const std::string& folder) const {
    std::map<int, json> found;
    std::istringstream lines(ledger(folder));
    for (std::string line; std::getline(lines, line);) {
      json trial = json::parse(line);
      trial.erase("training");
      CHECK(found.emplace(trial["number"], trial).second);
    }
    return found;
  }

  // `launcher` runs the study, and `strike` is shell code that runs once two trials have ended. It
  // finds the launcher's process in $job.
  void check_survives(const char* folder, const std::string& launcher, const std::string& strike,
                      const std::map<int, json>& plain) const {
    const std::string script = concat(
        launcher, R"( "$@" & job=$!; until [ "$(cat )", folder,
        "/trials.jsonl 2>/dev/null | wc -l)\" -ge 2 ] || ! kill -0 $job; do sleep 0.01; done; ",
        strike, "; wait $job");
    CHECK(run(tune_into(folder), {"bash", "-c", script, "bash"}).exit_code != 0);
    const std::string kept = ledger(folder);
    CHECK(trials(folder).size() >= 2);
    CHECK(trials(folder).size() < kTrials);
    CHECK(run({"tune", "--resume", "--out", folder, "--json"}).json()["trials"] == kTrials);
    CHECK_THAT(ledger(folder), Catch::StartsWith(kept));
    CHECK(trials(folder) == plain);
  }
};

TEST_CASE_METHOD(Studies, "a study that is killed, or shared among ranks, has a plain one's trials",
                 "[study]") {
  const json summary = run(tune_into("plain")).json();
  for (const char* key : {"verdict", "psr", "dsr", "trials", "pbo", "best"}) {
    CHECK(summary.contains(key));
  }
  CHECK(summary["failed"] == 0);
  const std::map<int, json> plain = trials("plain");
  check_survives("killed", "", "kill -KILL $job", plain);

#if ML_MPI
  // Open MPI leaks, in plug-ins that are unloaded before a sanitizer could name and excuse them.
  const std::string mpirun =
      ML_MPIRUN " -x ASAN_OPTIONS=detect_leaks=0 --allow-run-as-root --oversubscribe -n 3";
  const Outcome ranks = run(tune_into("ranks"), {"bash", "-c", mpirun + " \"$@\"", "bash"});
  CHECK(ranks.json()["best"]["values"] == summary["best"]["values"]);
  CHECK_THAT(ranks.err, Contains("up to 3 at once"));
  CHECK(trials("ranks") == plain);
  check_survives("rank-killed", mpirun, "kill -KILL $(pgrep -nP $job)", plain);
#endif
}

TEST_CASE_METHOD(Studies, "walkforward prints its folds and its verdict", "[study]") {
  const Outcome shown = run({"walkforward", "small.yaml", "--data", "=1+1.csv", "--steps", "2560",
                             "--folds", "2", "--final", "--out", "walk", "--device", "cpu"});
  CHECK(shown.exit_code == 0);
  CHECK_THAT(shown.out, Contains("joined") && Contains("no_evidence") && Contains("walk/final"));
  const json summary = json::parse(read_text(dir().path() / "walk/summary.json"));
  for (const char* key : {"verdict", "psr", "dsr", "trials"}) CHECK(summary.contains(key));
  CHECK(summary["folds"].size() == 2);
  CHECK(run({"evaluate", "walk/final", "--data", "=1+1.csv"}).exit_code == 0);
}

}  // namespace
}  // namespace ml::test
