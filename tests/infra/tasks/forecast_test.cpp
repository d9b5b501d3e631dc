// Forecasters in runs: on bars, on a table, and the way from a forecast to an order.
#include <cmath>
#include <numbers>
#include <stop_token>

#include <nlohmann/json.hpp>

#include <ml/base/market/backtest/detail/forecast_rule.hpp>
#include <ml/core/models/forecaster.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/data/read_table.hpp>
#include <ml/infra/evaluate.hpp>

#include "support/markets.hpp"
#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

using nlohmann::json;

std::vector<std::string> forecasters() {
  std::vector<std::string> names;
  const Catalog catalog = default_catalog();
  for (const ModelEntry& entry : catalog.entries()) {
    if (entry.make_recipe(Domain::kMarket)->learns_from() == LearnsFrom::kSeries)
      names.push_back(entry.name);
  }
  return names;
}

// 400 hours of two waves. From the row `changed_from` on, the first is higher.
std::string waves_csv(int changed_from = 400) {
  std::string csv = "date,\"load, net\",note,=heat\n";
  for (int row = 0; row < 400; ++row) {
    const double phase = 2 * std::numbers::pi * row / 12;
    csv += concat(format_time(time_of("2024-01-01T00:00") + (row * kNanosPerDay / 24)), ",",
                  5000 + (40 * std::sin(phase)) + (row >= changed_from ? 30 : 0), ",fine,",
                  std::cos(phase / 2), "\n");
  }
  return csv;
}

struct ForecastFixture : RunFixture {
  ForecastFixture() : RunFixture{.catalog = default_catalog()} {
    data = dir.write("waves.csv", waves_csv());
  }

  static Settings on_table(Settings more = {}) {
    more.insert(more.begin(), {{"model", "dlinear"},
                               {"steps", "100"},
                               {"validation.count", "4"},
                               {"dlinear.learning_rate", "0.02"},
                               {"forecast.lookback", "24"},
                               {"forecast.horizon", "6"},
                               {"forecast.split", "280,60,50"}});
    return more;
  }

  static Settings on_bars(const std::string& model, Settings more = {}) {
    more.insert(more.begin(), {{"model", model},
                               {"data.file", ""},
                               {"synthetic.bars", "4000"},
                               {"synthetic.signal", "0.25"},
                               {"steps", "50"},
                               {"validation.count", "1"},
                               {model + ".learning_rate", "0.005"},
                               {"forecast.batch", "32"},
                               {"forecast.lookback", "16"}});
    return more;
  }

  // The numbers of each line after the header, from the step on.
  std::vector<std::vector<double>> predictions(const char* file) const {
    std::vector<std::vector<double>> rows;
    for (const std::string& line : lines(file)) {
      if (line.starts_with("time")) continue;
      const std::vector<std::string> cells = absl::StrSplit(line, ',');
      std::transform(cells.begin() + 1, cells.end(), std::back_inserter(rows.emplace_back()),
                     [](const std::string& cell) { return std::stod(cell); });
    }
    return rows;
  }
};

TEST_CASE_METHOD(ForecastFixture,
                 "every forecaster finds the embedded market's signal, and trades on it") {
  const std::string model = GENERATE(from_range(forecasters()));
  CAPTURE(model);
  const json summary = json::parse(to_json(must(run(on_bars(model)))));
  CHECK(summary["test"]["information_coefficient"] > 0.3);
  CHECK(summary["test"]["hit_rate"] > 0.6);
  CHECK(summary["test"]["mse"] < summary["baselines"]["flat"]["mse"]);
  CHECK(summary["test"]["coverage"]["90"] > summary["test"]["coverage"]["10"]);
  CHECK(summary["oracle_share"] > 0.4);
  CHECK(summary["verdict"].is_string());
}

TEST_CASE_METHOD(ForecastFixture,
                 "on bars the saved predictions give the loss, and evaluate the same score") {
  const RunSummary summary = must(run(on_bars("gated-deltanet")));
  CHECK(lines("predictions.csv").front() ==
        "time,step,return_actual,return_p10,return_forecast,return_p90");
  const auto rows = predictions("validation_predictions.csv");
  double loss = 0;
  for (const std::vector<double>& row : rows) {
    for (const auto& [column, level] : {std::pair(2, 0.1), std::pair(3, 0.5), std::pair(4, 0.9)}) {
      loss += std::max(level * (row[1] - row[column]), (level - 1) * (row[1] - row[column]));
    }
  }
  const json saved = json::parse(to_json(summary));
  const double deviation = saved["forecast"]["targets"][0]["deviation"];
  CHECK(loss / deviation / 3 / static_cast<double>(rows.size()) ==
        Approx(-summary.training.best_validation).epsilon(1e-5));

  // A label is the return of the bar after the one at which it was forecast.
  const std::vector<std::string> equity = lines("equity.csv");
  const auto close = [&](int line) { return std::stod(equity[line].substr(21)); };
  CHECK(lines("predictions.csv")[1].substr(0, 20) == equity[1].substr(0, 20));
  CHECK(predictions("predictions.csv")[2][1] == Approx((close(4) / close(3)) - 1).epsilon(1e-5));

  CHECK_THAT(read_text(out / "report.html"), Catch::Contains("information coefficient"));
  CHECK(json::parse(to_json(must(evaluate(out, catalog, {}))))["test"] == saved["test"]);
  const RunSummary wary = must(evaluate(out, catalog, {{"forecast.cost_margin", "1000"}}));
  CHECK(wary.scorecard().agent.trades == 0);
}

TEST_CASE_METHOD(
    ForecastFixture,
    "a forecaster's batch is cut where memory is short, and its windows stay out of training") {
  const RunSummary cut = must(run({{"model", "patchtst"},
                                   {"steps", "2"},
                                   {"forecast.split", "280,60,50"},
                                   {"forecast.batch", "512"},
                                   {"memory.limit_mib", "8"}}));
  CHECK_THAT(cut.training.warnings.at(0), Catch::Contains("in place of batches of 512"));
  check_error(run(on_bars("tcn", {{"forecast.lookback", "700"}}), true), ErrorKind::kData,
              "would hold training labels");
}

TEST_CASE_METHOD(ForecastFixture,
                 "a run that fails before its look counts shows no test forecast") {
  must(run(on_bars("dlinear")));
  const std::vector<std::string> counted = lines("predictions.csv");
  const std::filesystem::path blocked = out / GENERATE("validation_predictions.csv", "looks.json");
  REQUIRE(std::filesystem::remove(blocked));
  std::filesystem::create_directory(blocked);
  const Status status = resume(on_bars("dlinear", {{"steps", "200"}})).status();
  CHECK_THAT(message_of(status), Catch::Contains(blocked.filename().string()));
  CHECK(lines("predictions.csv") == counted);
}

TEST_CASE_METHOD(ForecastFixture, "a table's columns are forecast, beside naive baselines") {
  const RunSummary summary = must(run(on_table()));
  const json saved = json::parse(to_json(summary));
  CHECK(saved["test"]["forecasts"] == 45);
  CHECK(saved["test"]["mse"] < 0.01);
  CHECK(saved["baselines"]["training_mean"]["mse"].get<double>() == Approx(1).margin(0.05));
  CHECK(saved["baselines"]["last_value"]["mse"] > 1);
  CHECK_THAT(summary.warnings.at(0), Catch::Contains("left out: 'note'"));
  CHECK(lines("predictions.csv").front() ==
        "time,step,\"load, net_actual\",\"load, net_forecast\",'=heat_actual,'=heat_forecast");
  CHECK_THAT(lines("predictions.csv")[1], Catch::StartsWith("2024-01-15T03:00:00Z,1,5034.64"));

  const auto rows = predictions("validation_predictions.csv");
  double squares = 0;
  for (const std::vector<double>& row : rows) {
    for (const int target : {0, 1}) {
      const double deviation = saved["forecast"]["targets"][target]["deviation"];
      squares += std::pow((row[1 + (2 * target)] - row[2 + (2 * target)]) / deviation, 2);
    }
  }
  CHECK(squares / 2 / static_cast<double>(rows.size()) ==
        Approx(-summary.training.best_validation).epsilon(1e-3));

  CHECK(json::parse(to_json(must(evaluate(out, catalog, {}))))["test"] == saved["test"]);
  const RunSummary other = must(evaluate(out, catalog, {{"data.file", data.string()}}));
  CHECK_THAT(other.warnings.back(), Catch::Contains("316 of the 376 scored rows overlap"));
  check_error(evaluate(out, catalog, {{"costs.impact", "1"}}), ErrorKind::kConfiguration, "table");
  dir.write("waves.csv", waves_csv(399));
  check_error(evaluate(out, catalog, {}), ErrorKind::kData, "has changed");
}

TEST_CASE_METHOD(ForecastFixture,
                 "no row after the training span changes what is learned, nor does a resume") {
  const Settings settings = on_table({{"validation.patience", "none"}});
  const std::string expected = must(run(settings)).training.last_weights_sha256;
  dir.write("waves.csv", waves_csv(279));
  CHECK(must(run(settings, /*replace=*/true)).training.last_weights_sha256 != expected);

  dir.write("waves.csv", waves_csv(280));
  std::filesystem::remove_all(out);
  const std::stop_source stop;
  const auto stop_midway = [&](const Progress& now) {
    if (now.steps >= 40) stop.request_stop();
  };
  const RunObserver stopping{.on_progress = stop_midway, .stop = stop.get_token()};
  CHECK(kind_of(resume(settings, stopping).status()) == ErrorKind::kStopped);
  const RunSummary resumed = must(resume(settings));
  CHECK(resumed.training.resumed_from_step >= 40);
  CHECK(resumed.training.last_weights_sha256 == expected);
}

TEST_CASE_METHOD(ForecastFixture,
                 "keys and spans that do not fit a forecaster's input are refused") {
  constexpr ErrorKind kClash = ErrorKind::kConfiguration;
  check_error(run(on_table({{"costs.spread_bps", "9"}})), kClash, "costs.spread_bps clashes");
  check_error(run(on_table({{"forecast.cost_margin", "2"}})), kClash, "plain table");
  check_error(run(on_table({{"split.test", "0.2"}})), kClash, "clashes with forecast.split");
  check_error(run(on_table({{"forecast.split", "1,2"}})), kClash, "three row counts");
  check_error(run(on_table({{"forecast.split", "300,60,50"}})), ErrorKind::kData, "400 rows");
  check_error(run(on_table({{"forecast.split", "280,23,50"}})), ErrorKind::kData, "need 24 and 6");
  check_error(run(on_table({{"forecast.split", "29,60,50"}})), ErrorKind::kData, "takes 30");
  check_error(run(on_table({{"forecast.batch", "65536"},
                            {"forecast.accumulation", "1"},
                            {"memory.limit_mib", "20"}})),
              ErrorKind::kMemory, "forecast.batch");
  check_error(run(on_bars("tcn", {{"forecast.split", "1,2,3"}})), kClash, "for a table");
  check_error(run(on_bars("tcn", {{"curiosity.weight", "1"}})), kClash, "for an agent");
  check_error(run(on_bars("tcn", {{"forecast.horizon", "700"}})), ErrorKind::kData, "no forecast");
  check_error(run({{"model", "tcn"}, {"data.file", ""}, {"env.name", "cartpole"}}), kClash,
              "choose an agent");
  check_error(run({{"forecast.horizon", "3"}}), kClash, "choose a forecaster");
}

TEST_CASE_METHOD(ForecastFixture, "repeating the last value of ETTh1 has the published errors",
                 "[data]") {
  data = data_file("series/ETTh1.csv");
  const json saved = json::parse(to_json(
      must(run({{"model", "dlinear"}, {"steps", "1"}, {"forecast.split", "8640,2880,2880"}}))));
  CHECK(saved["test"]["forecasts"] == 2785);
  CHECK(saved["baselines"]["last_value"]["mse"].get<double>() == Approx(1.2944).margin(5e-5));
  CHECK(saved["baselines"]["last_value"]["mae"].get<double>() == Approx(0.7132).margin(5e-5));
}

TEST_CASE("a table is read in any dialect and order, and a bad row is named") {
  const TempDir dir;
  const std::string text = GENERATE(
      as<std::string>(), "date,a,b\n2024-01-13,1.5,-2\n2024-01-14,0,4\n",
      "Datum;a;b\r\n14.01.2024;0;4\r\n13.01.2024;1,5;-2\r\n\r\n",
      ",date,a,b\n0,2024-01-13,1.5,-2\n1,2024-01-14,0,4\n", "1705104000,1.5,-2\n1705190400,0,4\n",
      R"([{"time":"2024-01-13","a":1.5,"b":-2},{"time":"2024-01-14","a":0,"b":4}])");
  CAPTURE(text);
  const NumberTable table = must(read_table(dir.write("good", text)));
  CHECK(table.times_ns == std::vector{time_of("2024-01-13T00:00"), time_of("2024-01-14T00:00")});
  REQUIRE(table.columns.size() == 2);
  CHECK(table.columns[0].values == std::vector{1.5, 0.0});
  CHECK(table.columns[1].values == std::vector{-2.0, 4.0});

  const std::string start = "date,a,b\n2024-01-13,1,2\n2024-01-14,1,2\n2024-01-15,1,2\n";
  for (const char* bad : {"2024-01-16,,3", "2024-01-16,x,3", "2024-01-16,1", "2024-01-15,5,5"}) {
    const auto file = dir.write("bad.csv", concat(start, bad, "\n"));
    check_error(read_table(file), ErrorKind::kData, "bad.csv:5: ");
    CHECK(must(read_table(file, {.on_bad_row = OnBadRow::kDrop})).times_ns.size() == 3);
  }
  CHECK(must(read_table(dir.write("one.csv", start), {}, {"b"})).columns.at(0).name == "b");
  CHECK(is_plain_table(dir.write("one.csv", start)));
  CHECK(!is_plain_table(dir.write("bars.csv", bars_csv())));
}

TEST_CASE("a forecast moves the position only where it pays for the trade") {
  // A trade costs 3 bps of its value, so 6 bps of equity to change sides.
  const Market market = market_of(
      must(synthetic_bars(strong({.bars = 100, .volatility_bps = 0.1}))), {.costs = {2, 2, 0, 0}});
  const std::vector<double> bps = {2.5, 3.5, 0, -2.5, -3.5, 2.5};
  const auto exposures = [&](double margin) {
    std::vector<double> chosen;
    const auto strategy = [&](const Situation& situation) {
      const Exposure exposure = exposure_for({bps[chosen.size()] / 1e4, 4}, margin, situation);
      chosen.push_back(share_of(exposure));
      return FactoredAction{.exposure = exposure};
    };
    must(backtest(market, {80, 86}, strategy));
    return chosen;
  };

  CHECK(exposures(1) == std::vector<double>{0, 1, 1, 1, -1, -1});
  CHECK(exposures(0) == std::vector<double>{1, 1, 0, -1, -1, 1});
  CHECK(exposures(2) == std::vector<double>(6, 0));
}

}  // namespace
}  // namespace ml::test
