#include <algorithm>
#include <cmath>

#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include <ml/infra/evaluate.hpp>
#include <ml/infra/training/train.hpp>

#include "support/bar_files.hpp"
#include "support/catch.hpp"
#include "support/markets.hpp"
#include "support/toy_model.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;

Settings preset(const std::string& name) {
  return must(read_settings(fs::path(ML_PRESETS) / (name + ".yaml")));
}

struct AccountFixture {
  TempDir dir;
  fs::path out = dir.path() / "run";

  RunSummary run(Settings settings, const fs::path& data) const {
    settings.insert(settings.end(),
                    {{"model", "toy"}, {"device", "cpu"}, {"data.file", data.string()}});
    return must(train(must(configure(settings, toy_catalog())), toy_catalog(), {out}));
  }

  std::vector<std::string> column(const char* file, const std::string& name) const {
    std::vector<std::vector<std::string>> rows;
    for (const auto line : absl::StrSplit(read_text(out / file), '\n', absl::SkipEmpty())) {
      rows.emplace_back(absl::StrSplit(line, ','));
    }
    const auto index = std::ranges::find(rows.front(), name) - rows.front().begin();
    std::vector<std::string> cells;
    for (const auto& row : std::span(rows).subspan(1)) cells.push_back(row.at(index));
    return cells;
  }

  double sum(const char* file, const std::string& name) const {
    double total = 0;
    for (const std::string& cell : column(file, name)) total += std::stod(cell);
    return total;
  }
};

}  // namespace

TEST_CASE_METHOD(AccountFixture,
                 "each preset trains, trades whole lots and is repeated by evaluate") {
  const auto [name, price, lot] = GENERATE(table<const char*, double, double>(
      {{"equities", 100, 1}, {"futures", 1.09, 1}, {"fx", 1.09, 0.01}, {"crypto", 40'000, 0.001}}));
  INFO(name);
  const RunSummary summary =
      run(preset(name), dir.write("bars.csv", bars_csv({.first_price = price})));
  CHECK(summary.scorecard().agent.trades > 5);
  CHECK(summary.scorecard().profit.fees > 0);
  CHECK(
      std::ranges::all_of(column("equity.csv", "position"), [step = lot](const std::string& cell) {
        return std::abs(std::remainder(std::stod(cell), step)) < 1e-9;
      }));
  CHECK(json::parse(to_json(must(evaluate(out, toy_catalog(), {})))).at("profit") ==
        json::parse(to_json(summary)).at("profit"));
}

TEST_CASE_METHOD(AccountFixture,
                 "columns, limits, hours and dates reach the report and the run's files") {
  std::string csv;
  for (const auto line : absl::StrSplit(bars_csv(), '\n', absl::SkipEmpty())) {
    csv += std::string(line) + (csv.empty() ? ",gap,rate\n" : ",0.02,0.0004\n");
  }
  const RunSummary summary = run({{"costs.spread_column", "gap"},
                                  {"costs.min_fee", "7"},
                                  {"carry.funding_column", "rate"},
                                  {"carry.funding_hours", "8"},
                                  {"account.max_daily_loss", "0.005"},
                                  {"session.zone", "Europe/Berlin"},
                                  {"session.open", "01:00"},
                                  {"session.close", "23:00"},
                                  {"session.flat_at_close", "true"},
                                  {"split.test_from", "2024-03-01"}},
                                 dir.write("bars.csv", csv));
  const json result = json::parse(to_json(summary));
  CHECK(result.at("data").at("first") == "2024-03-01T00:00:00Z");
  CHECK(result.at("costs").at("spread_column") == "gap");
  CHECK(result.at("account").at("session.zone") == "Europe/Berlin");
  CHECK(result.at("test").at("breaches") > 0);
  CHECK(result.at("test").at("halted_bars") == sum("equity.csv", "halted"));
  CHECK(result.at("profit").at("carry") != 0);
  CHECK(result.at("profit").at("carry").get<double>() == Approx(sum("equity.csv", "carry")));
  CHECK(result.at("profit").at("fees").get<double>() == Approx(sum("orders.csv", "fee")));
  CHECK(sum("orders.csv", "expired") > 0);
  CHECK_THAT(column("orders.csv", "cause"),
             Catch::VectorContains<std::string>("daily_loss") &&
                 Catch::VectorContains<std::string>("session_close"));
  CHECK_THAT(to_text(summary), Contains("spread_column gap") && Contains("min_fee 7") &&
                                   Contains("halted bars") && Contains(" carry ") &&
                                   Contains("session: zone Europe/Berlin, open 01:00"));

  const auto again = [&](const Settings& changes) {
    return must(evaluate(out, toy_catalog(), changes)).scorecard();
  };
  CHECK(again({}).profit.net() == summary.scorecard().profit.net());
  CHECK(again({{"account.max_daily_loss", "none"}}).agent.halted_bars == 0);
  CHECK(again({{"carry.cash_rate", "1"}}).baselines.front().performance.net_log_return ==
        Approx(559.0 / 8760).epsilon(1e-3));
}

TEST_CASE_METHOD(AccountFixture, "the euro future trades whole contracts and is flat at weekends",
                 "[data]") {
  Settings settings = preset("futures");
  settings.push_back({"split.test_from", "2024-01-11"});
  settings.push_back({"data.stamp", GENERATE(as<std::string>(), "start", "end")});
  run(settings, data_file("series/6EH4.XCME_1min_bars_20240101_20240131.csv.gz"));
  const std::vector<std::string> times = column("equity.csv", "time");
  const std::vector<std::string> positions = column("equity.csv", "position");
  const auto hours = [&](std::size_t row) {
    return time_of(times[row].substr(0, 16)) / (3600 * kNanosPerSecond);
  };
  std::vector<std::string> over_weekends;
  for (std::size_t row = 0; row + 1 < times.size(); ++row) {
    if (hours(row + 1) - hours(row) > 24) over_weekends.push_back(positions[row]);
  }
  CHECK(over_weekends == std::vector<std::string>(3, "0"));
  CHECK(std::ranges::none_of(
      positions, [](const std::string& cell) { return cell.find('.') != std::string::npos; }));
  CHECK(std::ranges::count(column("orders.csv", "cause"), "session_close") > 0);
}

}  // namespace ml::test
