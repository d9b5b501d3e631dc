#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include <ml/infra/backtests/backtest_exposures.hpp>
#include <ml/infra/calibrate.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/export/export.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "support/run_fixture.hpp"
#include "support/ticks.hpp"

namespace ml::test {
namespace {

struct Replayer : RunFixture {
  Replayer() { catalog = default_catalog(); }

  std::vector<Tick> ticks = random_ticks({.bars = 2000, .spread_cents = 8});
  std::string quotes = dir.write("ticks/quotes.csv", kQuotesHeader + quote_rows(ticks));
  std::string trades = dir.write("ticks/trades.csv", kTradesHeader + trade_rows(ticks));
  RunOptions options{.data_file = quotes,
                     .data = {.interval = "10s"},
                     .market = {.costs = {.taker_fee_bps = 1, .maker_fee_bps = 0}},
                     .replay = {quotes, trades}};

  // It changes sides at every bar.
  Result<RunSummary> flip() const {
    const auto strategy = [](const Panel&) -> Strategy {
      return
          [](const Situation& situation) { return Target{situation.index % 2 == 0 ? 0.3 : -0.3}; };
    };
    return backtest_exposures(options, {.strategy = strategy}, {out, true});
  }

  static const Scorecard& replayed(const RunSummary& summary) {
    return *summary.scorecard().replayed.value_or(ReplayScore()).score;
  }
  double replayed_return() const { return replayed(must(flip())).agent.net_log_return; }
};

TEST_CASE_METHOD(Replayer,
                 "exposures that earn by resting orders get an edge from a replay alone") {
  options.backtest = {OrderType::kLimit, Urgency::kAggressive};
  const RunSummary summary = must(flip());
  const auto json = nlohmann::json::parse(to_json(summary));
  CHECK(json["verdict"] == "edge");
  CHECK(json["replayed"]["fill_rate"] > 0.5);
  CHECK(json["replayed"]["by_type"]["limit"]["cost_bps"] == Approx(-4).margin(0.2));
  CHECK(json["replayed"]["by_type"]["limit"]["markout_bps"] > 2);
  CHECK(json["execution"]["fill_rate"] < 0.1);
  CHECK(json["test"]["net_log_return"] < json["replayed"]["net_log_return"]);
  CHECK_THAT(to_text(summary), Catch::Contains("limit, on quotes"));
  CHECK_THAT(read_text(out / "report.html"), Catch::Contains("The replay beside the bar model"));
  CHECK(lines("replayed_equity.csv").size() == lines("equity.csv").size());
  CHECK(replayed(must(evaluate(out, catalog))).agent.net_log_return ==
        json["replayed"]["net_log_return"]);

  options.replay = {};
  const Assessment on_bars = must(flip()).scorecard().assessment.value_or(Assessment());
  CHECK(on_bars.verdict == Verdict::kNoEvidence);
  CHECK(on_bars.looks == 2);
  CHECK_FALSE(std::filesystem::exists(out / "replayed_orders.csv"));
}

TEST_CASE_METHOD(Replayer,
                 "market orders cost half the quoted spread and the fee, on bars and in a replay") {
  options.market.account.equity = 1e4;
  const RunSummary summary = must(flip());
  CHECK(summary.scorecard().mean_spread_bps == Approx(8).margin(0.2));
  CHECK(nlohmann::json::parse(to_json(summary))["costs"]["assumed"] == nlohmann::json({"impact"}));
  CHECK(summary.scorecard().execution.all.cost_bps.value_or(0) == Approx(5).margin(0.2));
  CHECK(replayed(summary).execution.all.cost_bps.value_or(0) == Approx(5).margin(0.2));
  options.market.costs.spread_bps = 1;
  CHECK(must(flip()).scorecard().mean_spread_bps == Approx(1));
}

TEST_CASE_METHOD(Replayer, "a replay is the same however its rows are shared among files") {
  options.backtest.order = OrderType::kLimit;
  const double want = replayed_return();
  options.replay = {dir.path() / "ticks"};
  CHECK(replayed_return() == want);

  std::string merged = "time,bid,bid_size,ask,ask_size,price,size\n";
  for (const auto& [time_ns, is_quote, quote, price, size] : ticks) {
    merged += is_quote ? concat(time_ns, ",", quote.bid, ",", quote.bid_size, ",", quote.ask, ",",
                                quote.ask_size, ",,\n")
                       : concat(time_ns, ",,,,,", price, ",", size, "\n");
  }
  options.replay = {dir.write("merged.csv", merged)};
  CHECK(replayed_return() == want);
  options.replay.trades = trades;
  CHECK(replayed_return() == want);

  std::string local = "stamp,sent,bid,bid_size,ask,ask_size\n";
  for (const auto& [time_ns, is_quote, quote, price, size] : ticks) {
    if (!is_quote) continue;
    const std::string in_tokyo = format_time(time_ns + (9 * kNanosPerDay / 24));
    local += concat("2001-01-01,", in_tokyo.substr(0, in_tokyo.size() - 1), ",", quote.bid, ",",
                    quote.bid_size, ",", quote.ask, ",", quote.ask_size, "\n");
  }
  options.replay = {
      .quotes = dir.write("local.csv", local), .timezone = "Asia/Tokyo", .time_column = "sent"};
  const double without_trades = replayed_return();

  const std::vector<Tick> other = random_ticks({.seed = 2});
  options.replay = {
      dir.write("two.csv", kQuotesHeader + quote_rows(other, "B") + quote_rows(ticks)), trades};
  check_error(flip(), ErrorKind::kData,
              "several symbols, such as 'A', 'B'; choose one with replay.symbol");
  options.replay.symbol = "C";
  check_error(flip(), ErrorKind::kData, "nothing for 'C'");
  options.replay.symbol = "A";
  CHECK(replayed_return() == want);

  options.replay = {quotes};
  CHECK(replayed_return() == without_trades);
  CHECK(without_trades != want);
  CHECK_THAT(absl::StrJoin(must(flip()).warnings, "\n"),
             Catch::Contains("there are no trades in the span"));
}

TEST_CASE_METHOD(Replayer, "a portfolio's replay fills each instrument from its own quotes") {
  const std::vector<Tick> other =
      random_ticks({.bars = 1500, .spread_cents = 2, .seed = 2, .first_cents = 5000});
  options.data_file =
      dir.write("both.csv", kQuotesHeader + quote_rows(ticks) + quote_rows(other, "B"));
  options.data.symbols = {"all"};
  options.market.orders.dead_band = 0;
  options.backtest = {OrderType::kLimit, Urgency::kAggressive};
  options.replay = {
      options.data_file,
      dir.write("sold.csv", kTradesHeader + trade_rows(other, "B") + trade_rows(ticks))};
  const RunSummary summary = must(flip());
  const PortfolioScore score = replayed(summary).portfolio.value_or(PortfolioScore());
  REQUIRE(score.instruments.size() == 2);
  CHECK(score.instruments[0].trades > 1000);
  CHECK(score.instruments[1].trades > 500);

  dir.write("named/A.csv", "time,x,bid,bid_size,ask,ask_size\n" + quote_rows(ticks));
  options.replay.quotes = dir.path() / "named";
  check_error(flip(), ErrorKind::kData, "'B': the quotes do not cover the span");
  dir.write("named/B.csv", "time,x,bid,bid_size,ask,ask_size\n" + quote_rows(other));
  CHECK(replayed_return() == replayed(summary).agent.net_log_return);
}

TEST_CASE_METHOD(Replayer,
                 "rows out of order follow one rule, and bad input to a replay names its cause") {
  const auto with = [&](const std::vector<Tick>& rows, const std::string& more = "") {
    options.replay = {dir.write("q.csv", kQuotesHeader + quote_rows(rows) + more), trades};
    return flip();
  };
  std::vector<Tick> changed = ticks;
  changed[9000].time_ns -= 60 * kNanosPerSecond;
  changed[9100].time_ns = changed[9098].time_ns - 1;
  CHECK_THAT(absl::StrJoin(must(with(changed)).warnings, "\n"),
             Catch::Contains("dropped 1 row over a second out of order") &&
                 Catch::Contains("1 row under a second out of order"));
  std::ranges::reverse(changed);
  check_error(with(changed), ErrorKind::kData, "sort the rows by time");
  check_error(with(ticks, "1704193600000000000,A,1x,1,2,1\n"), ErrorKind::kData,
              "q.csv:20002: '1x' in column 'bid'");
  options.data.on_bad_row = OnBadRow::kDrop;
  CHECK(with(ticks, "1704193600000000000,A,1x,1,2,1\n").ok());

  options.replay = {trades};
  check_error(flip(), ErrorKind::kData, "it holds no quotes");
  options.replay = {data};
  check_error(flip(), ErrorKind::kData, "there is no bid column");
  options.replay = {"", trades};
  check_error(flip(), ErrorKind::kConfiguration, "give them with --quotes");
  options.replay = {quotes};
  options.market.orders.latency_ms = 10'000;
  check_error(flip(), ErrorKind::kConfiguration, "lives for one bar of 10000 ms");
  check_error(run({{"replay.quotes", quotes}}, true), ErrorKind::kConfiguration,
              "not for training");
}

TEST_CASE_METHOD(Replayer,
                 "evaluate replays a run and a walk-forward, and a bundle takes live spreads") {
  data = dir.path() / "ticks";
  const Settings settings = {
      {"model", "linear"}, {"data.file", data.string()}, {"data.interval", "10s"}};
  const RunSummary trained = must(run(settings));
  const Settings replay = {{"replay.quotes", quotes}, {"replay.trades", trades}};
  const RunSummary again = must(evaluate(out, catalog, replay));
  CHECK(again.scorecard().agent.net_log_return == trained.scorecard().agent.net_log_return);
  CHECK(replayed(again).agent.bars == trained.scorecard().agent.bars);
  CHECK(replayed(again).baselines.at(2).performance.net_log_return !=
        trained.scorecard().baselines.at(2).performance.net_log_return);

  const MarketFit fit = must(export_bundle(out, catalog, dir.path() / "bundle")).bundle.fit;
  CHECK(fit.has_quotes);
  CHECK(fit.spread == Approx(8e-4).epsilon(0.05));

  must(walk_forward(settings, catalog, {.folder = dir.path() / "study"}));
  CHECK(replayed(must(evaluate(dir.path() / "study", catalog, replay))).agent.bars > 900);
}

TEST_CASE_METHOD(Replayer,
                 "calibrate compares the two fill models on two halves, and lists its orders") {
  const Calibration found = must(calibrate(options, {.units = 100, .orders = {out}}));
  CHECK(found.fit.last_time_ns < found.check.first_time_ns);
  CHECK(found.fit.fills[0].orders + found.check.fills[0].orders == 2 * (2000 - kWarmupBars));
  CHECK(found.check.fills[0].profit_bps.value_or(FillFigure()).by_quotes == Approx(-4).margin(0.1));
  CHECK(std::ranges::count(read_text(out), '\n') == 1 + (18 * (2000 - kWarmupBars)));
  CHECK_THAT(to_text(found), !Catch::Contains("bars are kinder"));
  check_error(calibrate(options, {.orders = {quotes, true}}), ErrorKind::kConfiguration, quotes);
  options.market.costs.spread_bps = 1;
  CHECK_THAT(to_text(must(calibrate(options, {.units = 100}))), Catch::Contains("bars are kinder"));
}

}  // namespace
}  // namespace ml::test
