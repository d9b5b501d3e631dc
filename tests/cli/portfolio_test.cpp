// A portfolio through the commands, with each kind of model.
#include <map>
#include <string>
#include <vector>

#include <absl/strings/str_split.h>

#include "cli/program.hpp"
#include "support/catch.hpp"
#include "support/panels.hpp"

namespace ml::test {
namespace {

struct PortfolioManager : Program {
  PortfolioManager() {
    dir().write("panel.csv", long_csv(ragged_instruments(1500)));
    dir().write("panel.yaml", "{device: cpu, data: {file: panel.csv, symbols: [all]}}");
  }

  nlohmann::json json_of(Words words) const {
    words.emplace_back("--json");
    return run(words).json();
  }

  // Those that are not 0 by time and symbol, from a file whose first columns are those and the
  // exposure.
  std::map<std::string, double> exposures(const std::string& file) const {
    const std::vector<std::string> lines =
        absl::StrSplit(read_text(dir().path() / file), '\n', absl::SkipEmpty());
    REQUIRE_THAT(lines.front(), Catch::StartsWith("time,symbol,exposure,"));
    std::map<std::string, double> found;
    for (const std::string& line : std::span(lines).subspan(1)) {
      const std::vector<std::string> cells = absl::StrSplit(line, ',');
      if (cells[2] != "0") found[cells[0] + " " + cells[1]] = std::stod(cells[2]);
    }
    return found;
  }
};

TEST_CASE_METHOD(PortfolioManager,
                 "each model trains pooled, and its bundle repeats its backtest") {
  Words train = GENERATE(Words{"linear"}, Words{"direct"}, Words{"dqn", "--steps", "20000"},
                         Words{"ppo", "--steps", "40000"}, Words{"dlinear", "--steps", "20000"});
  CAPTURE(train);
  train.insert(train.begin(), {"train", "panel.yaml", "--out", "run", "--model"});
  const nlohmann::json summary = json_of(train);
  CHECK(summary["symbols"].size() == kPanelInstruments);
  CHECK(summary["test"]["trades"] > 20);
  for (const char* baseline : {"equal_weight", "risk_parity", "momentum", "linear"})
    CHECK(summary["baselines"].contains(baseline));
  CHECK(json_of({"evaluate", "run"})["test"] == summary["test"]);

  const std::map<std::string, double> expected = exposures("run/positions.csv");
  const std::string rows = read_text(dir().path() / "run" / "equity.csv");
  const std::string first = rows.substr(rows.find('\n') + 1);
  json_of({"export", "run", "--out", "bundle", "--force"});
  json_of({"predict", "bundle", "--data", "panel.csv", "--from", first.substr(0, first.find(',')),
           "--out", "live.csv"});
  const std::map<std::string, double> live = exposures("live.csv");
  REQUIRE(live.size() == expected.size());
  for (const auto& [key, exposure] : expected)
    REQUIRE(live.at(key) == Approx(exposure).margin(1e-5));
}

TEST_CASE_METHOD(PortfolioManager,
                 "a pooled model finds the signal in instruments that it never saw") {
  json_of({"train", "panel.yaml", "--model", "linear", "--out", "run"});
  std::vector<InstrumentBars> others = ragged_instruments(3500, 2);
  for (InstrumentBars& own : others) {
    own.symbol.front() = 'T';
    std::erase_if(own.bars, [end_ns = others.front().bars.back().time_ns](const Bar& bar) {
      return bar.time_ns < end_ns - (1900 * kNanosPerDay);
    });
  }
  dir().write("others.csv", long_csv(others));
  const nlohmann::json summary = json_of({"evaluate", "run", "--data", "others.csv"});
  CHECK(summary["symbols"][0] == "T001");
  CHECK(summary["verdict"] == "edge");
}

TEST_CASE_METHOD(PortfolioManager,
                 "a run keeps its instruments' terms, and says where they hide a change") {
  dir().write("terms.csv", "symbol,spread_bps\nS001,1\nS004,30\n");
  const nlohmann::json summary =
      json_of({"train", "panel.yaml", "--model", "linear", "--out", "run", "--symbols", "S001,S004",
               "--set", "instruments.file=terms.csv"});
  dir().write("terms.csv", "symbol,spread_bps\nS001,50\nS004,50\n");
  CHECK(json_of({"evaluate", "run"})["test"] == summary["test"]);
  CHECK(json_of(
            {"evaluate", "run", "--set", "instruments.file=terms.csv"})["test"]["net_log_return"] <
        summary["test"]["net_log_return"]);
  CHECK_THAT(run({"evaluate", "run", "--set", "costs.spread_bps=50"}).err,
             Catch::Contains("would not apply to 'S001'"));
}

TEST_CASE_METHOD(PortfolioManager, "a portfolio walks forward, is tuned, and has its report") {
  const nlohmann::json walk =
      json_of({"walkforward", "panel.yaml", "--model", "linear", "--out", "walk"});
  CHECK(walk["verdict"] == "edge");
  const std::string page = read_text(dir().path() / "walk" / "report.html");
  for (const char* words : {"S003", "Turnover", "Exposure"})
    CHECK(page.find(words) != std::string::npos);
  CHECK(json_of({"tune", "panel.yaml", "--model", "direct", "--trials", "2", "--workers", "1",
                 "--out", "study"})["symbols"]
            .size() == kPanelInstruments);
}

}  // namespace
}  // namespace ml::test
