#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "cli/researcher.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

using Catch::Contains;
using nlohmann::json;

}  // namespace

TEST_CASE_METHOD(Researcher,
                 "train says what its span can show, and then gives a verdict and a page") {
  const Outcome outcome = train("a", 0);
  CHECK(outcome.err.find("can only show a yearly Sharpe ratio above about 8.9") <
        outcome.err.find("steps/s"));
  const json result = outcome.json();
  CHECK(result.at("verdict") == "no_evidence");
  CHECK(result.at("least_detectable_sharpe").get<double>() == Approx(8.906).margin(1e-3));
  CHECK(result.at("intervals").at("net_log_return").at(0) <=
        result.at("test").at("net_log_return"));
  CHECK(result.at("delayed").at("bars") == 300);
  const std::string reason = result.at("reason");
  CHECK_THAT(run({"evaluate", "a"}).out,
             Contains("no_evidence: " + reason) && Contains("a bar late"));
  CHECK(absl::StrContains(read_text(dir().path() / "a/report.html"), "Return on validation"));

  const json dearer =
      run({"evaluate", "a", "--json", "--set", "costs.spread_bps=4", "--set",
           "costs.taker_fee_bps=2", "--set", "costs.maker_fee_bps=1", "--set", "costs.impact=1"})
          .json();
  CHECK(dearer.at("test").at("trades") > 0);
  CHECK(dearer.at("test") == result.at("doubled_costs"));
  CHECK_THAT(run({"evaluate", "a", "--data", "bars.csv", "--json"}).json().at("reason"),
             Contains("not out of sample"));
}

TEST_CASE_METHOD(Researcher, "a cost counts as stated even at our default, also in a saved run") {
  const json assumed = train("a", 0).json();
  CHECK(assumed.at("high_costs").at("net_log_return") < assumed.at("test").at("net_log_return"));
  CHECK(assumed.at("break_even_bps").is_number());
  CHECK_THAT(run({"evaluate", "a"}).out, Contains("at 10 bps") && Contains("breaks even at"));

  train("b", 0, {"--set", "costs.taker_fee_bps=1"}).json();
  const json stated = run({"train", "b/config.yaml", "--json", "--out", "c"}).json();
  CHECK(stated.at("costs").at("assumed") == json({"spread_bps", "maker_fee_bps", "impact"}));
  CHECK(stated.at("high_costs").is_null());
  CHECK(stated.at("test") == assumed.at("test"));
  CHECK(run({"train", "a/config.yaml", "--json", "--out", "d"}).json().at("costs") ==
        assumed.at("costs"));
}

TEST_CASE_METHOD(Researcher, "a label that was left in is named, until the user vouches for it") {
  const std::vector<std::string> rows = absl::StrSplit(bars_csv(), '\n', absl::SkipEmpty());
  std::string csv = rows[0] + ",label\n";
  for (std::size_t i = 1; i + 1 < rows.size(); ++i) {
    const std::vector<std::string> next = absl::StrSplit(rows[i + 1], ',');
    csv += concat(rows[i], ",", std::stod(next[4]) - std::stod(next[1]), "\n");
  }
  dir().write("bars.csv", csv);
  const Outcome leaky = train("a", 0, {"--set", "data.extra_features=[label]"});
  CHECK(leaky.err.find("'label' may look ahead") < leaky.err.find("steps/s"));
  CHECK(leaky.json().at("checks").at("no_look_ahead") == false);
  CHECK_THAT(leaky.json().at("reason"), Contains("the column 'label'"));

  const json trusted = run({"evaluate", "a", "--json", "--report", "page.html", "--set",
                            "data.trusted_features=[label]"})
                           .json();
  CHECK(trusted.at("checks").at("no_look_ahead") == true);
  CHECK(trusted.at("looks") == 1);
  CHECK(absl::StrContains(read_text(dir().path() / "page.html"), "is vouched for"));
  CHECK(run({"evaluate", "a", "--set", "data.trusted_features=[other]"}).exit_code == 2);
}

TEST_CASE_METHOD(Researcher, "what inspect warns of appears in train and in the report") {
  dir().write("bars.csv", bars_csv({.scaled_from = 900}));
  const json warnings = run({"inspect", "bars.csv", "--json"}).json().at("warnings");
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(train("a", 0).err, Contains(warnings[0].get<std::string>()));
  CHECK(
      absl::StrContains(read_text(dir().path() / "a/report.html"), warnings[0].get<std::string>()));
}

TEST_CASE_METHOD(Researcher, "a walk-forward is one account, which evaluate scores again") {
  const json walk =
      run({"walkforward", "tiny.yaml", "--folds", "3", "--final", "--json", "--out", "w"}).json();
  CHECK(walk.at("baselines").at("buy_and_hold").at("trades") == 1);

  // The orders alone give the last equity.
  const auto rows_of = [&](const char* file) {
    std::vector<std::vector<std::string>> rows;
    for (const auto line :
         absl::StrSplit(read_text(dir().path() / file), '\n', absl::SkipEmpty())) {
      rows.emplace_back(absl::StrSplit(line, ','));
    }
    return std::vector(rows.begin() + 1, rows.end());
  };
  const std::vector<std::string> last = rows_of("w/equity.csv").back();
  double equity = 100'000;
  for (const auto& order : rows_of("w/orders.csv")) {
    equity +=
        (std::stod(order[4]) * (std::stod(last[1]) - std::stod(order[5]))) - std::stod(order[6]);
  }
  CHECK(equity == Approx(std::stod(last[5])).epsilon(1e-9));
  CHECK(std::log(equity / 100'000) == Approx(walk.at("test").at("net_log_return").get<double>()));

  for (const char* folder : {"w", "w/final"}) {
    const json again = run({"evaluate", folder, "--json"}).json();
    for (const char* key : {"test", "baselines", "verdict", "looks"})
      CHECK(again.at(key) == walk.at(key));
  }
  const json dearer = run({"evaluate", "w", "--json", "--set", "costs.taker_fee_bps=30"}).json();
  CHECK(dearer.at("test").at("net_log_return") < walk.at("test").at("net_log_return"));
  CHECK(dearer.at("looks") == 2);
  CHECK_THAT(run({"export", "w", "--out", "bundle"}).out, Contains("no_evidence: It "));
}

TEST_CASE_METHOD(Researcher, "a symbol, path or column stays text in every file of a run") {
  const std::string name = GENERATE("<script>", "=1+1");
  std::string csv;
  for (const auto line : absl::StrSplit(bars_csv(), '\n', absl::SkipEmpty())) {
    csv += csv.empty() ? concat(line, ",symbol,", name, "\n") : concat(line, ",", name, ",0.01\n");
  }
  dir().write(name + ".csv", csv);
  train(name, 0,
        {"--data", name + ".csv", "--symbol", name, "--set", "costs.spread_column=" + name})
      .json();
  const std::string page = read_text(dir().path() / name / "report.html");
  const std::string shown = name == "=1+1" ? name : "&lt;script&gt;";
  CHECK(absl::StrContains(page, concat("<h1>ppo on ", shown, " in ", shown, ".csv</h1>")));
  CHECK(absl::StrContains(page, "spread_column " + shown));
  for (const char* file : {"report.html", "equity.csv", "orders.csv"}) {
    const std::string text = read_text(dir().path() / name / file);
    CHECK_FALSE((absl::StrContains(text, "<script") || absl::StrContains(text, ",=")));
  }
}

}  // namespace ml::test
