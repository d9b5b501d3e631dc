#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include <ml/infra/backtests/backtest_exposures.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/compare.hpp>
#include <ml/infra/data/read_table.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/export/export.hpp>
#include <ml/infra/report/report.hpp>

#include "support/panels.hpp"
#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

struct Backtester : RunFixture {
  Backtester() { catalog = default_catalog(); }
  Bars bars = must(read_bars(data));
  RunOptions options{.data_file = data, .market = {.costs = kNoCosts, .orders = {.dead_band = 0}}};

  // A row for each bar at which `exposure` gives a number.
  std::string rows(const std::function<double(int)>& exposure) const {
    std::string csv = "time,exposure\n";
    for (int bar = 0; bar < std::ssize(bars); ++bar) {
      if (!std::isnan(exposure(bar)))
        csv += concat(format_time(bars[bar].time_ns), ",", exposure(bar), "\n");
    }
    return csv;
  }

  Result<RunSummary> judge(const std::string& csv, const std::string& name = "run") const {
    return backtest_exposures(options, {.file = dir.write("exposures.csv", csv)},
                              {dir.path() / name, true});
  }

  double change_after(int bar) const {
    return bar + 1 < std::ssize(bars) ? (bars[bar + 1].close / bars[bar].close) - 1 : 0;
  }
};

double wave(int bar) { return std::round(100 * std::sin(bar / 9.0)) / 100; }

TEST_CASE_METHOD(Backtester, "an exposure earns the return of the bar after its own") {
  options.market.account.leverage = 3;
  const Scorecard score = must(judge(rows([](int bar) { return 2 * wave(bar); }))).scorecard();
  double expected = 0;
  for (int bar = kWarmupBars; bar < std::ssize(bars); ++bar)
    expected += std::log1p(2 * wave(bar) * change_after(bar));
  CHECK(score.agent.net_log_return == Approx(expected).margin(1e-7));
  CHECK(score.agent.bars == std::ssize(bars) - kWarmupBars);
}

TEST_CASE_METHOD(Backtester,
                 "a bar without a row keeps the position, and scoring ends with the last row") {
  const Scorecard score =
      must(judge(rows([](int bar) { return bar == 100 || bar == 900 ? -0.5 : NAN; }))).scorecard();
  CHECK(score.agent.trades == 1);
  CHECK(score.last_time_ns == bars[900].time_ns);
  CHECK(std::expm1(score.agent.net_log_return) ==
        Approx(-0.5 * ((bars[900].close / bars[100].close) - 1)));
  CHECK(must(evaluate(out, catalog)).scorecard().agent.net_log_return ==
        score.agent.net_log_return);
}

TEST_CASE_METHOD(Backtester, "an order that the volume cut is sent again, though no row follows") {
  options.market.account.equity = 5e7;
  must(judge(rows([](int bar) { return bar == 100 || bar == 900 ? 1 : NAN; })));
  const NumberTable equity =
      must(read_table(out / "equity.csv", {}, {"position", "close", "equity"}));
  const auto held = [&](int row) {
    return equity.columns[0].values[row] * equity.columns[1].values[row] /
           equity.columns[2].values[row];
  };
  CHECK(held(1) < 0.9);
  CHECK(held(700) == Approx(1).margin(0.01));
}

TEST_CASE_METHOD(Backtester, "a file may start with any number of empty cells, under any names") {
  const std::string expected =
      must(judge(rows([](int bar) { return bar < 300 ? NAN : wave(bar); }))).weights_sha256;
  for (const char* header : {"time,exposure", ",0", "Date,signal"}) {
    std::string csv = header;
    for (int bar = 0; bar < std::ssize(bars); ++bar)
      csv += concat("\n", format_time(bars[bar].time_ns), ",", bar < 300 ? "" : concat(wave(bar)));
    CHECK(must(judge(csv)).weights_sha256 == expected);
  }
}

TEST_CASE_METHOD(Backtester, "exposures that cannot be meant are refused, and nothing is written") {
  const std::string first = format_time(bars[100].time_ns);
  const std::string start = concat("time,exposure\n", first, ",1\n");
  const std::string later = format_time(bars[400].time_ns);
  check_error(judge(start + format_time(bars[400].time_ns + kNanosPerSecond) + ",1\n"),
              ErrorKind::kData, "matches no bar");
  check_error(judge(start + later + ",50\n"), ErrorKind::kData, "is 50, past the limit of 1");
  check_error(judge(start + later + ",long\n"), ErrorKind::kData,
              "exposures.csv:3: column 'exposure' has 'long'");
  check_error(judge(start + first + ",0\n"), ErrorKind::kData, "has another value at");
  check_error(judge(start), ErrorKind::kData, "fewer than two");
  check_error(judge("time,symbol,a,b\n" + first + ",X,1,1\n"), ErrorKind::kData,
              "name it with --exposure");
  check_error(backtest_exposures(options, {}, {out}), ErrorKind::kConfiguration,
              "give the exposures");
  check_error(backtest_exposures(options, {.column = "signal"}, {out}), ErrorKind::kData,
              "no column 'signal'");
  options.market.account.allow_short = false;
  check_error(judge(start + later + ",-1\n"), ErrorKind::kData, "account.allow_short is off");
  CHECK_FALSE(std::filesystem::exists(out));
}

TEST_CASE_METHOD(Backtester, "a forgotten shift gets no edge, unless its timing is vouched for") {
  const int lookback = GENERATE(1, 20);
  const std::string csv = rows([&](int bar) {
    const int next = std::min(bar + 1, static_cast<int>(bars.size()) - 1);
    return bars[next].close > bars[std::max(next - lookback, 0)].close ? 1 : -1;
  });
  const Assessment found = must(judge(csv)).scorecard().assessment.value_or(Assessment());
  CHECK(found.verdict == Verdict::kNoEvidence);
  CHECK_THAT(found.reason, Catch::Contains("forgotten shift"));
  options.data.trusted_features = {"exposure"};
  CHECK(must(judge(csv)).scorecard().assessment.value_or(Assessment()).checks.no_look_ahead);
  CHECK_THAT(to_text(must(evaluate(out, catalog))),
             Catch::Contains("the timing of 'exposure' is vouched for"));
}

TEST_CASE_METHOD(Backtester, "a run's own exposures repeat it, and a backtest is no model") {
  const bool is_panel = GENERATE(false, true);
  const std::vector<InstrumentBars> all = ragged_instruments(1500);
  data = dir.write("panel.csv", long_csv(all));
  const Settings settings = {
      {"model", "linear"},
      {"data.file", data.string()},
      {"account.leverage", "2"},
      is_panel ? Setting{"sizing.top_k", "2"} : Setting{"sizing.target_volatility", "0.1"},
      {is_panel ? "data.symbols" : "data.symbol", is_panel ? "all" : "S001"}};
  const Performance trained = must(run(settings)).scorecard().agent;
  REQUIRE(trained.trades > 20);
  const std::filesystem::path again = dir.path() / "again";
  const RunSummary repeated = must(
      backtest_exposures(must(configure(settings, catalog)).options,
                         {.file = out / (is_panel ? "positions.csv" : "equity.csv")}, {again}));
  CHECK(repeated.scorecard().agent.trades == trained.trades);
  CHECK(repeated.scorecard().agent.net_log_return == Approx(trained.net_log_return).epsilon(1e-9));
  CHECK(must(evaluate(again, catalog)).weights_sha256 == repeated.weights_sha256);
  CHECK(must(evaluate(again, catalog, {{"costs.taker_fee_bps", "20"}}))
            .scorecard()
            .agent.net_log_return < trained.net_log_return);
  check_error(export_bundle(again, catalog, dir.path() / "bundle"), ErrorKind::kCheckpoint,
              "holds no model");
  check_error(backtest_exposures(options, {.file = out / "equity.csv"}, {out, true}),
              ErrorKind::kConfiguration, "would replace it");
}

TEST_CASE_METHOD(Backtester,
                 "a panel takes a column for each symbol, and any weight within the gross limit") {
  const std::vector<InstrumentBars> all = ragged_instruments();
  options.data_file = dir.write("panel.csv", long_csv(all));
  const auto wide = [&](const char* header, const char* cells) {
    std::string csv = header;
    for (const Bar& bar : all.front().bars) csv += concat("\n", format_time(bar.time_ns), cells);
    return csv;
  };
  const PortfolioScore held = must(judge(wide("time,S001,S005", ",0.7,-0.2")))
                                  .scorecard()
                                  .portfolio.value_or(PortfolioScore());
  REQUIRE(held.instruments.size() == kPanelInstruments);
  CHECK(held.instruments[0].mean_exposure == Approx(0.7));
  CHECK(held.instruments[4].mean_exposure == Approx(-0.2));
  CHECK(held.mean_gross == Approx(0.9).margin(0.01));

  const RunSummary scaled = must(judge(wide("time,S001,S005", ",1,1")));
  CHECK(scaled.scorecard().portfolio.value_or(PortfolioScore()).mean_gross ==
        Approx(1).margin(0.02));
  CHECK_THAT(to_json(scaled), Catch::Contains("scaled down alike"));
  check_error(judge(wide("time,S001,SPY", ",0.5,0.5")), ErrorKind::kData, "exposures for 'SPY'");
}

TEST_CASE_METHOD(Backtester,
                 "compare tells a real lead from luck, on the bars that the runs share") {
  must(judge(rows(wave), "a<b>"));
  options.market.costs.taker_fee_bps = 30;
  must(judge(rows([](int bar) { return bar < 500 ? NAN : wave(bar); }), "costly"));
  options.market.costs.taker_fee_bps = 0;
  must(judge(rows([](int bar) { return wave(bar - 1); }), "late"));
  const Comparison result =
      must(compare(std::vector{dir.path() / "a<b>", dir.path() / "costly", dir.path() / "late"}));
  CHECK(result.options == std::vector<std::string>{"costs.taker_fee_bps"});
  CHECK(result.common_times_ns.size() == bars.size() - 500);
  const CommonResult costly = result.runs[1].common.value_or(CommonResult());
  CHECK(costly.sharpe == Approx(result.runs[1].figures.at("sharpe")).epsilon(1e-3));
  CHECK_FALSE(costly.could_be_luck());
  for (const int at : {0, 2}) CHECK(result.runs[at].common.value_or(costly).could_be_luck());
  CHECK_THAT(to_html(result), Catch::Contains("a&lt;b&gt;") && !Catch::Contains("a<b>"));
  check_error(compare(std::vector{dir.path() / "late", dir.path() / "none"}),
              ErrorKind::kCheckpoint, "no finished run");
}

TEST_CASE_METHOD(Backtester, "the exposures of one symbol are not traded on another's bars") {
  const std::vector<InstrumentBars> all = ragged_instruments();
  options.data_file = dir.write("one.csv", long_csv({all.front()}));
  const auto of = [&](const char* symbol) {
    std::string csv = "time,symbol,exposure\n";
    for (const Bar& bar : all.front().bars)
      csv += concat(format_time(bar.time_ns), ",", symbol, ",1\n");
    return judge(csv);
  };
  CHECK(must(of("S001")).scorecard().agent.trades > 0);
  check_error(of("S002"), ErrorKind::kData, "no symbol 'S002'");
}

TEST_CASE_METHOD(Backtester, "a rare row between two bars counts from the later one") {
  const auto turning_at = [&](std::int64_t time_ns) {
    return must(judge(rows([](int bar) { return bar < 500 ? 1 : NAN; }) + format_time(time_ns) +
                      ",-1\n" + format_time(bars.back().time_ns) + ",\n"));
  };
  const RunSummary between = turning_at(bars[600].time_ns + kNanosPerSecond);
  CHECK(between.weights_sha256 == turning_at(bars[601].time_ns).weights_sha256);
  CHECK_THAT(to_json(between), Catch::Contains("count from the next bar"));
}

TEST_CASE_METHOD(Backtester, "compare does not rank a run that looks ahead") {
  must(judge(rows(wave), "honest"));
  must(judge(rows([&](int bar) { return change_after(bar) > 0 ? 1 : -1; }), "leaky"));
  const Comparison result = must(compare(std::vector{dir.path() / "honest", dir.path() / "leaky"}));
  CHECK_FALSE(result.best);
  CHECK_THAT(result.warnings.at(0), Catch::Contains("seems to know the future"));
}

}  // namespace
}  // namespace ml::test
