#include <algorithm>
#include <cmath>

#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include <ml/infra/evaluate.hpp>

#include "support/bar_files.hpp"
#include "support/catch.hpp"
#include "support/results.hpp"
#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;

double cell(const std::string& line, int column) {
  return std::stod(std::vector<std::string>(absl::StrSplit(line, ',')).at(column));
}

}  // namespace

TEST_CASE_METHOD(RunFixture, "a run's files agree with its summary") {
  const RunSummary summary = must(run({{"steps", "801"}, {"validation.patience", "none"}}));
  CHECK(summary.training.steps == 101 * kToyEnvironments);
  CHECK(read_text(out / "summary.json") == to_json(summary));
  CHECK(weights_sha256(must(load_checkpoint(out / "checkpoints/best.safetensors"))) ==
        summary.weights_sha256);
  CHECK(weights_sha256(must(load_checkpoint(out / "checkpoints/last.safetensors"))) ==
        summary.training.last_weights_sha256);

  const std::vector<std::string> equity = lines("equity.csv");
  REQUIRE(equity.size() == 1 + 300);
  CHECK(equity.front() == "time,close,action,position,cash,equity,carry,halted,exposure");
  CHECK_THAT(equity.back(), Catch::StartsWith("2024-03-24T07:00:00Z,"));
  CHECK(std::log(cell(equity.back(), 5) / cell(equity[1], 5)) ==
        Approx(summary.scorecard().agent.net_log_return).epsilon(1e-12));
  const auto longs = std::count_if(equity.begin() + 1, equity.end(),
                                   [](const std::string& row) { return cell(row, 2) >= 36; });
  CHECK(summary.scorecard().actions.exposure.back() == static_cast<double>(longs) / 300);

  const std::vector<std::string> orders = lines("orders.csv");
  REQUIRE(orders.size() > 10);
  double position = 0;
  for (std::size_t i = 1; i < orders.size(); ++i) position += cell(orders[i], 4);
  CHECK(position == Approx(cell(equity.back(), 3)));

  std::vector<double> validations;
  for (const std::string& line : lines("metrics.jsonl")) {
    const json entry = json::parse(line);
    if (entry.at("kind") == "validation") validations.push_back(entry.at("utility"));
  }
  REQUIRE(validations.size() == 20);
  CHECK(std::ranges::max(validations) == summary.training.best_validation);
}

TEST_CASE_METHOD(RunFixture,
                 "the best checkpoint is scored, and training stops when none beats it") {
  // In a rising market, the longer the better. The ten validations are 80 steps apart.
  data = dir.write("rising.csv", bars_csv({.drift = 0.002}));
  const auto [script, patience, min_share, lag, best_steps, steps] =
      GENERATE(table<std::string, std::string, std::string, std::string, int, int>({
          {"2,4,3,3,3,3,3,3,3,3", "2", "0", "0", 160, 320},
          {"2,4,4,4,4,4,4,4,4,4", "2", "0", "0", 160, 320},  // a tie is no improvement
          {"1,0,2,0,3,0,4,0,0,0", "2", "0", "0", 560, 720},
          {"2,4,3,3,3,3,3,3,3,3", "2", "0.7", "0", 160, 560},
          {"2,4,3,3,3,3,3,3,3,3", "none", "0", "0", 160, 800},
          {"2,4,3,3,3,3,3,3,3,3", "2", "0", "3", 160, 560},
          {"2,3,2,2,2,2,4,2,2,2", "2", "0", "3", 560, 560},  // what was under way still counts
      }));
  CAPTURE(script, patience, min_share, lag);
  const RunSummary summary = must(run({{"toy.script", script},
                                       {"features.select", "false"},
                                       {"validation.count", "10"},
                                       {"validation.patience", patience},
                                       {"validation.min_share", min_share},
                                       {"validation.lag", lag}}));
  CHECK(summary.training.best_steps == best_steps);
  CHECK(summary.training.steps == steps);
  CHECK(json::parse(to_json(summary)).at("stopped_early") == (steps < 800));
  REQUIRE(summary.scorecard().baselines.at(1).name == "buy_and_hold");
  CHECK(summary.scorecard().agent.net_log_return ==
        summary.scorecard().baselines[1].performance.net_log_return);
  CHECK(must(evaluate(out, toy_catalog())).scorecard().actions.exposure.back() == 1);
}

TEST_CASE_METHOD(RunFixture, "the test span changes neither the weights nor the normaliser") {
  const auto trained_with = [&](int scaled_from) {
    data = dir.write("bars.csv", bars_csv({.scaled_from = scaled_from}));
    must(run({}, /*replace=*/true));
    Checkpoint best = must(load_checkpoint(out / "checkpoints/best.safetensors"));
    json provenance = json::parse(best.metadata.at("provenance"));
    provenance.erase("data_sha256");
    return std::pair(weights_sha256(best), provenance.dump());
  };
  const auto plain = trained_with(2000);
  CHECK(trained_with(1700) == plain);
  const auto [weights, normaliser] = trained_with(1000);
  CHECK(weights != plain.first);
  CHECK(normaliser != plain.second);
}

TEST_CASE_METHOD(RunFixture, "the gap between spans covers what the model looks ahead") {
  std::string note;
  must(run({{"toy.lookahead", "50"}}, false, {.on_note = [&](const auto& text) { note = text; }}));
  CHECK_THAT(note, Contains(concat(" ", 2000 - (2 * 300) - (2 * 50) - kWarmupBars, " bars")));
}

TEST_CASE_METHOD(RunFixture, "the synthetic market is called so, and has its oracle") {
  const RunSummary summary =
      must(run({{"data.file", ""}, {"synthetic.bars", "8000"}, {"synthetic.signal", "0.1"}}));
  const json result = json::parse(to_json(summary));
  CHECK(result.at("data").at("synthetic") == true);
  CHECK(result.at("oracle_share") ==
        summary.scorecard().agent.sharpe.value_or(0) /
            result.at("baselines").at("oracle").at("sharpe").get<double>());
  CHECK(result.at("baselines").at("flat").at("sharpe").is_null());
  CHECK_THAT(to_text(summary), Contains("synthetic market") && Contains("Oracle"));
  CHECK(to_json(must(evaluate(out, toy_catalog()))) == to_json(summary));
}

TEST_CASE_METHOD(RunFixture, "a key of the synthetic market beside a file gets a warning") {
  CHECK_THAT(must(run({{"synthetic.signal", "0"}})).warnings,
             Catch::VectorContains<std::string>(
                 "synthetic.signal has no effect, since the bars come from a file"));
}

TEST_CASE_METHOD(RunFixture, "a memory limit on a model without an estimate gets a warning") {
  CHECK_THAT(must(run({{"memory.limit_mib", "1"}})).warnings,
             Catch::VectorContains<std::string>(
                 "memory.limit_mib has no effect, since toy gives no estimate of its memory"));
}

TEST_CASE_METHOD(RunFixture, "a report marks assumed costs and keeps small figures") {
  RunSummary summary = must(run({{"costs.spread_bps", "3"}}));
  std::get<Scorecard>(summary.score).agent.net_log_return = 1.234e-7;
  CHECK_THAT(to_text(summary), Contains("spread_bps 3, taker_fee_bps 1*") &&
                                   Contains("our assumption") && Contains("1.234e-07") &&
                                   Contains("8766 periods") && !Contains("synthetic"));
  CHECK(json::parse(to_json(summary)).at("costs").at("assumed") ==
        json({"taker_fee_bps", "maker_fee_bps", "impact"}));
}

TEST_CASE_METHOD(RunFixture, "a run is replaced only when asked, and only by one that finished") {
  must(run({{"validation.patience", "none"}}));
  dir.write("run/notes.txt", "mine");
  dir.write("run/checkpoints/kept.safetensors", "mine too");
  const auto before = contents_of(out);

  check_error(run(), ErrorKind::kConfiguration, "--force");
  check_error(run({{"toy.nan_loss_at", "30"}}, true), ErrorKind::kNumerical,
              "by step 256: the loss was not finite in 3 intervals");
  check_error(run({{"toy.nan_weight_at", "50"}}, true), ErrorKind::kNumerical,
              "'weights' has 1 of 48 values that are not finite, first NaN at [0]");
  check_error(run({{"toy.environments", "0"}}, true), ErrorKind::kConfiguration,
              "in 0 environments");
  check_error(run({{"toy.has_tensors", "false"}}, true), ErrorKind::kCheckpoint, "has no tensor");
  const Result<RunSummary> thrown = run({{"toy.broken", "true"}}, true);
  CHECK_THAT(message_of(thrown.status()), Contains("size mismatch") && !Contains("frame #"));
  CHECK(contents_of(out) == before);

  const RunSummary second = must(run({{"seed", "1"}, {"validation.patience", "none"}}, true));
  const auto after = contents_of(out);
  CHECK(after.size() == before.size());
  for (const auto& [name, hash] : before) {
    const bool is_kept =
        name == "checkpoints" || name == "notes.txt" || name.find("kept") != std::string::npos;
    CAPTURE(name);
    CHECK((after.at(name) == hash) == is_kept);
  }
  CHECK(to_json(must(evaluate(out, toy_catalog()))) == to_json(second));
}

TEST_CASE_METHOD(RunFixture, "a run goes only where it harms nothing") {
  SECTION("one that cannot start makes no folder") {
    CHECK_FALSE(run({{"toy.broken", "true"}}).ok());
    CHECK_FALSE(fs::exists(out));
  }
  SECTION("a user's own folder is refused, even with a run's configuration in it") {
    must(run());
    fs::copy(out / "config.yaml", dir.path());
    out = dir.path();
    const auto before = contents_of(out);
    check_error(run({}, true), ErrorKind::kConfiguration, "holds no run");
    out = data;
    check_error(run({}, true), ErrorKind::kConfiguration, "this is a file");
    CHECK(contents_of(dir.path()) == before);
  }
  SECTION("two runs never share a folder") {
    const auto intrude = [&](const std::string&) {
      check_error(run({}, true), ErrorKind::kConfiguration, "another run is writing here");
    };
    must(run({}, false, {.on_note = intrude}));
  }
}

TEST_CASE_METHOD(RunFixture, "evaluate scores a run again and leaves it alone") {
  const RunSummary trained = must(run());
  const auto before = contents_of(out);
  const auto again = [&](const Settings& changes) { return evaluate(out, toy_catalog(), changes); };
  CHECK(to_json(must(again({}))) == to_json(trained));
  CHECK(must(again({{"costs.taker_fee_bps", "20"}})).scorecard().agent.net_log_return <
        trained.scorecard().agent.net_log_return);
  check_error(again({{"split.test", "0.3"}}), ErrorKind::kConfiguration, "settled by training");

  const fs::path later = dir.write("later.csv", bars_csv({.count = 600, .first_hour = 2000}));
  const RunSummary fresh = must(again({{"data.file", later.string()}}));
  CHECK(fresh.scorecard().agent.bars == 600 - kWarmupBars);
  CHECK(fresh.warnings == trained.training.warnings);
  CHECK_THAT(must(again({{"data.file", data.string()}})).warnings.at(2),
             Contains("1628 of the 1936 scored bars overlap"));

  dir.write("bars.csv", bars_csv({.count = 2001}));
  check_error(again({}), ErrorKind::kData, "bars.csv: the bars have changed");
  CHECK(contents_of(out) == before);
}

TEST_CASE_METHOD(RunFixture, "evaluate names what is wrong with a run") {
  check_error(evaluate(out, toy_catalog()), ErrorKind::kCheckpoint, "no run is here");
  CHECK_FALSE(run({{"toy.nan_loss_at", "30"}}).ok());
  check_error(evaluate(out, toy_catalog()), ErrorKind::kCheckpoint, "did not finish");

  const std::string name = GENERATE("summary.json", "config.yaml", "checkpoints/best.safetensors");
  must(run({}, true));
  dir.write("run/" + name, read_text(out / name) + "[");
  check_error(evaluate(out, toy_catalog()), ErrorKind::kCheckpoint, name);
}

TEST_CASE_METHOD(RunFixture, "a path that is not UTF-8 survives a run") {
  data = dir.write("caf\xE9 \"#1\".csv", bars_csv({.count = 400}));
  out = dir.path() / "r\xFCn";
  std::vector<std::string> heard;
  const RunSummary summary =
      must(run({}, false, {.on_warning = [&](const auto& text) { heard.push_back(text); }}));
  CHECK_THAT(json::parse(to_json(summary)).at("run"), Catch::EndsWith("r\uFFFDn"));
  CHECK(must(evaluate(out, toy_catalog())).weights_sha256 == summary.weights_sha256);
  CHECK(heard == summary.warnings);
  CHECK(heard.at(0) == "the toy has few bars");
  CHECK_THAT(heard.at(1), Contains("the training span is short, at 20"));
}

TEST_CASE_METHOD(RunFixture,
                 "a run that diverges fails, and can be scored up to its last checkpoint") {
  Settings settings = {{"toy.diverge_at", "12"}, {"checkpoint.every_steps", "40"}};
  check_error(run(settings), ErrorKind::kNumerical,
              "by step 96: the toy is lost. The last good checkpoint is " +
                  (out / "checkpoints/state-0000000000000080.safetensors").string());
  settings.push_back({"steps", "80"});
  const RunSummary summary = must(resume(settings));
  CHECK(summary.training.steps == 80);
  CHECK(summary.scorecard().agent.bars == 300);
}

TEST_CASE_METHOD(RunFixture, "evaluate notices when a feature column has changed") {
  const auto write = [&](int period) {
    std::string text;
    int row = 0;
    for (const auto line : absl::StrSplit(bars_csv(), '\n', absl::SkipEmpty())) {
      text += concat(line, ",", row == 0 ? "mood" : concat(row % period), "\n");
      ++row;
    }
    dir.write("bars.csv", text);
  };
  write(5);
  must(run({{"data.extra_features", "mood"}}));
  must(evaluate(out, toy_catalog()));
  write(6);
  check_error(evaluate(out, toy_catalog()), ErrorKind::kData, "changed");
}

}  // namespace ml::test
