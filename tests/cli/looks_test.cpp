#include <cstdlib>
#include <fstream>
#include <future>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "cli/researcher.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;

fs::path ledger() { return fs::path(std::getenv("XDG_STATE_HOME")) / "mltrade/looks"; }

TEST_CASE_METHOD(Researcher, "every run that scored the same bars is a look, wherever it is") {
  fs::create_directories(dir().path() / "runs/other");
  dir().write("runs/other/looks.json", "[not ours");
  dir().write("longer.csv", bars_csv({.count = 2100, .drift = 3e-4}));
  dir().write("another.csv", bars_csv({.drift = 3e-4, .seed = 8}));
  CHECK(looks("runs/a", 0) == 1);
  CHECK(looks("runs/rerun", 0) == 1);
  CHECK(looks("runs/another", 1, {"--data", "another.csv"}) == 1);
  CHECK(looks("elsewhere/a", 1) == 2);
  fs::remove_all(dir().path() / "elsewhere");
  CHECK(looks("runs/b/", 1, {"--data", "longer.csv", "--prior-trials", "10"}) == 13);
  CHECK(looks("runs/b", 2, {"--force"}) == 4);  // what it replaced was seen too
  const json later = run({"evaluate", "runs/a", "--prior-trials", "4", "--json"}).json();
  CHECK(later.at("looks") == 8);
  CHECK(later.at("dsr") < later.at("psr"));
  CHECK(train("runs/c", 0, {"--prior-trials", "-1"}).exit_code == 2);

  fs::remove_all(ledger());  // the folders beside it still know theirs
  CHECK(run({"evaluate", "runs/a", "--json"}).json().at("looks") == 3);

  // Carried to another machine, a run keeps the count that it had.
  fs::create_directories(dir().path() / "away");
  fs::rename(dir().path() / "runs/b", dir().path() / "away/b");
  fs::remove_all(ledger());
  CHECK(run({"evaluate", "away/b", "--json"}).json().at("looks") == 4);
}

TEST_CASE_METHOD(Researcher, "a run without a test spends no look at it until it is evaluated") {
  const json blind = train("runs/blind", 1, {"--no-test"}).json();
  CHECK(blind.at("test").is_null());
  CHECK(blind.at("verdict").is_null());
  CHECK(blind.at("validation").at("net_log_return") == blind.at("best_validation"));
  CHECK_FALSE(fs::exists(dir().path() / "runs/blind/equity.csv"));
  CHECK(absl::StrContains(read_text(dir().path() / "runs/blind/report.html"), "No verdict"));
  CHECK(looks("runs/a", 0) == 1);

  CHECK(run({"evaluate", "runs/blind", "--report", "page.html", "--json"}).json().at("looks") == 2);
  CHECK(absl::StrContains(read_text(dir().path() / "page.html"), "after 2 looks"));
  CHECK_THAT(run({"evaluate", "runs/blind"}).err, !Contains("has changed"));
  CHECK(run({"evaluate", "runs/a", "--json"}).json().at("looks") == 2);
  CHECK(run({"evaluate", "runs/a", "--report", "bars.csv"}).exit_code == 2);

  // Its validation span was seen as well.
  CHECK(looks("runs/earlier", 0,
              {"--set", "split.test_until=2024-03-10", "--set", "split.test=0.1"}) == 2);
}

TEST_CASE_METHOD(Researcher, "each other setting and each other file in evaluate is a look") {
  train("a", 0).json();
  const auto looks_with = [&](const std::string& flag, const std::string& value) {
    return run({"evaluate", "a", "--json", flag, value}).json().at("looks");
  };
  CHECK(looks_with("--set", "orders.dead_band=0.2") == 2);
  CHECK(looks_with("--set", "orders.dead_band=0.3") == 3);
  CHECK(looks_with("--set", "orders.dead_band=0.2") == 3);

  dir().write("newer.csv", bars_csv({.count = 600, .first_hour = 5000}));
  CHECK(looks_with("--data", "newer.csv") == 1);
  train("far/b", 1).json();
  CHECK(run({"evaluate", "far/b", "--json", "--data", "newer.csv"}).json().at("looks") == 2);
}

TEST_CASE_METHOD(Researcher,
                 "the seeds of a walk-forward are one look together, and each one alone") {
  const auto walk = [&](const char* out, const char* seed, const char* seeds) {
    return run({"walkforward", "tiny.yaml", "--folds", "2", "--json", "--out", out, "--seed", seed,
                "--seeds", seeds})
        .json()
        .at("looks");
  };
  CHECK(walk("all", "0", "4") == 1);
  CHECK(walk("far/picked", "2", "1") == 4);
  CHECK(run({"evaluate", "all", "--json"}).json().at("looks") == 1);
  CHECK(run({"evaluate", "all", "--json", "--set", "costs.impact=1"}).json().at("looks") == 2);
}

TEST_CASE_METHOD(Researcher, "bars are known again when they are resampled or adjusted anew") {
  const std::string plain = bars_csv({.count = 8000});
  std::string adjusted;
  int row = 0;
  for (const auto line : absl::StrSplit(plain, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> cells = absl::StrSplit(line, ',');
    const double dividends = row < 7500 ? 0.97 : 0.99;
    adjusted +=
        concat(line, ",", row++ == 0 ? "adj close" : concat(dividends * std::stod(cells[4])), "\n");
  }
  dir().write("bars.csv", plain);
  dir().write("adjusted.csv", adjusted);
  CHECK(looks("a/run", 0, {"--set", "data.interval=1d"}) == 1);
  CHECK(looks("b/run", 0) == 2);
  CHECK(looks("c/run", 0, {"--data", "adjusted.csv"}) == 3);
  CHECK(looks("d/run", 0, {"--data", "adjusted.csv", "--set", "data.interval=5h"}) == 4);
  CHECK(run({"evaluate", "a/run", "--json"}).json().at("looks") == 4);
}

TEST_CASE_METHOD(Researcher, "a damaged record of looks still counts, and is named") {
  train("runs/a", 0).json();
  dir().write("runs/a/looks.json", R"({"version": 1, "looks": [{"mod)");
  SECTION("the ledger knows the run") {}
  SECTION("it does not") { fs::remove_all(ledger()); }
  SECTION("its own entry is damaged") {
    fs::remove_all(dir().path() / "runs/a");
    fs::resize_file(fs::directory_iterator(ledger())->path(), 10);
  }
  const Outcome next = train("runs/b", 1);
  CHECK(next.json().at("looks") == 2);
  CHECK_THAT(next.err, Contains(".json is damaged, and counts as one look"));
}

TEST_CASE_METHOD(Researcher, "a ledger that cannot be written stops no run, and is warned of") {
  const Outcome outcome = run({"train", "tiny.yaml", "--json", "--out", "a"},
                              {"XDG_STATE_HOME=" + (dir().path() / "bars.csv").string()});
  CHECK_THAT(outcome.json().at("warnings").dump(),
             Contains("the ledger of looks cannot be written"));
  CHECK(absl::StrContains(read_text(dir().path() / "a/report.html"), "the ledger of looks"));
}

TEST_CASE_METHOD(Researcher, "runs at the same time all reach the ledger") {
  std::vector<std::future<void>> others(4);
  for (int seed = 0; seed < 4; ++seed) {
    others[seed] =
        std::async(std::launch::async, [seed] { Researcher().train("a", 1 + seed).json(); });
  }
  for (std::future<void>& other : others) other.get();
  std::ofstream(ledger() / ".partial-1") << "what a kill leaves";
  const Outcome last = train("a", 0);
  CHECK(last.json().at("looks") == 5);
  CHECK_THAT(last.err, !Contains("damaged"));
}

TEST_CASE_METHOD(Researcher, "export passes an edge on only for its weights, settings and looks") {
  dir().write("tiny.yaml",
              "{model: ppo, steps: 100000, device: cpu, synthetic: {bars: 12000, signal: 0.2}}");
  const json trained = train("runs/a", 0).json();
  REQUIRE(trained.at("verdict") == "edge");
  const auto exported = [&] {
    return run({"export", "runs/a", "--json", "--force", "--out", "bundle"}).json();
  };
  const auto check_denied = [&](const json& verdict, const char* words) {
    const json bundle = exported();
    CHECK(bundle.at("verdict") == verdict);
    CHECK_THAT(bundle.at("reason"), Contains(words));
  };
  CHECK(exported().at("verdict") == "edge");

  const std::string config = read_text(dir().path() / "runs/a/config.yaml");
  dir().write("runs/a/config.yaml", absl::StrReplaceAll(config, {{"leverage: 1", "leverage: 20"}}));
  check_denied(nullptr, "account.leverage was at its default and is now 20");
  dir().write("runs/a/config.yaml", config);

  json weaker = trained;
  weaker["max_looks"] = 1;
  dir().write("runs/a/summary.json", weaker.dump());
  CHECK(exported().at("verdict") == "edge");
  train("far/b", 1, {"--steps", "1"}).json();
  check_denied("no_evidence", "after 2 looks");

  weaker.erase("verdict_basis");
  dir().write("runs/a/summary.json", weaker.dump());
  check_denied(nullptr, "from mltrade 0.1.0");

  dir().write("runs/a/summary.json", trained.dump());
  dir().write("runs/a/checkpoints/best.safetensors",
              read_text(dir().path() / "far/b/checkpoints/best.safetensors"));
  check_denied(nullptr, "not those that were scored");
}

}  // namespace
}  // namespace ml::test
