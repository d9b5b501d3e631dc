#include <cmath>

#include <ml/infra/data/read_panel.hpp>

#include "infra/data/reading.hpp"

namespace ml::test {
namespace {

std::vector<double> spreads_in_cents(const BarColumns& columns) {
  std::vector<double> cents;
  for (const double spread : values_of(columns, kQuotedSpreadColumn))
    cents.push_back(std::isnan(spread) ? -1 : std::round(100 * spread));
  return cents;
}

TEST_CASE_METHOD(Reader,
                 "quotes alone become bars of their middle, with the spread at each close") {
  const std::string header = GENERATE(
      "time,bid,ask,bid_size,ask_size", "timestamp,bid_price,ask_price,bid_amount,ask_amount",
      "Gmt time,Bid,Ask,BidVolume,AskVolume",
      "time,best_bid_price,best_ask_price,best_bid_qty,best_ask_qty");
  const BarFile file = must(read(header + "\n"
                                          "2024-01-02 00:00:01,10,10.5,1,2\n"
                                          "2024-01-02 00:00:20,12,12,1,2\n"
                                          "2024-01-02 00:00:30,11,11.25,1,2\n"
                                          "2024-01-02 00:00:40,13,12,1,2\n"
                                          "2024-01-02 00:00:50,,15,,2\n"
                                          "2024-01-02 00:01:00,9,10,1,2\n"
                                          "2024-01-02 00:01:10,9,9.5,1,2\n"));
  CHECK(file.bars == Bars{{kJanuary2, 10.25, 11.125, 10.25, 11.125},
                          {kJanuary2 + kMinute, 9.5, 9.5, 9.25, 9.25}});
  CHECK(spreads_in_cents(file.extra_columns) == std::vector<double>{25, 50});
  CHECK_THAT(warnings(file), Contains("3 of 7 quotes (1 one-sided, 1 locked, 1 crossed)"));
}

TEST_CASE_METHOD(Reader, "beside trades, quotes give the spread and nothing else") {
  const Bars want = {{kJanuary2, 10.5, 10.5, 10, 10, 12},
                     {kJanuary2 + 2 * kMinute, 11, 11, 11, 11, 1},
                     {kJanuary2 + 3 * kMinute, 12, 12, 12, 12, 2}};
  const BarFile merged =
      must(read("time,bid,ask,price,size\n"
                "2024-01-02 00:00:01,10,10.5,,\n"
                "2024-01-02 00:00:02,,,10.5,5\n"
                "2024-01-02 00:00:03,10,10.25,10,7\n"
                "2024-01-02 00:01:30,11,11.75,,\n"
                "2024-01-02 00:02:00,,,11,1\n"
                "2024-01-02 00:03:00,,,12,2\n"));
  dir.write("ticks/quotes.csv",
            "time,bid,ask\n2024-01-02 00:00:03,10,10.25\n2024-01-02 00:00:01,10,10.5\n2024-01-02 "
            "00:01:30,11,11.75\n");
  dir.write("ticks/trades.csv",
            "time,price,size\n2024-01-02 00:00:02,10.5,5\n2024-01-02 00:00:03,10,7\n2024-01-02 "
            "00:02:00,11,1\n2024-01-02 00:03:00,12,2\n");
  for (const BarFile& file : {merged, must(read_bar_file(dir.path() / "ticks"))}) {
    CHECK(file.bars == want);
    CHECK(spreads_in_cents(file.extra_columns) == std::vector<double>{25, 75, -1});
    CHECK(warnings(file).empty());
  }
}

TEST_CASE_METHOD(Reader, "each symbol of a table of quotes has its own bars and spreads") {
  const auto file =
      dir.write("quotes.csv",
                "time,symbol,bid,ask\n2024-01-02 00:00:01,A,10,10.5\n2024-01-02 00:00:01,B,20,21\n"
                "2024-01-02 00:01:01,B,20,20.25\n2024-01-02 00:01:01,A,10,10.75\n");
  const PanelFile panel = must(read_panel(file, {.symbols = {"all"}}));
  REQUIRE(panel.instruments.size() == 2);
  CHECK(spreads_in_cents(panel.instruments[0].extra_columns) == std::vector<double>{50, 75});
  CHECK(spreads_in_cents(panel.instruments[1].extra_columns) == std::vector<double>{100, 25});
  CHECK(must(read_bars(file, {.symbol = "B"})) == panel.instruments[1].bars);
}

TEST_CASE_METHOD(Reader,
                 "a symbol's quotes and trades may be named by their folder, or by their files") {
  const bool has_folders = GENERATE(true, false);
  for (const char* symbol : {"A", "B"}) {
    const std::string start = concat("ticks/", symbol, has_folders ? "/" : "_");
    dir.write(start + "quotes.csv", "time,bid,ask\n2024-01-02 00:00:01,10,10.5\n");
    dir.write(start + "trades.csv", "time,price,volume\n2024-01-02 00:00:02,10.5,5\n");
  }
  const PanelFile panel =
      must(read_panel(dir.path() / "ticks", {.rows = RowKind::kTrades, .symbols = {"all"}}));
  REQUIRE(panel.instruments.size() == 2);
  CHECK(panel.instruments[1].symbol == "B");
  CHECK(panel.instruments[1].bars == Bars{{kJanuary2, 10.5, 10.5, 10.5, 10.5, 5}});
  CHECK(spreads_in_cents(panel.instruments[1].extra_columns) == std::vector<double>{50});
}

TEST_CASE_METHOD(Reader,
                 "the ticks of Binance and of MetaTrader are quotes, and adjusted closes are not") {
  const Bars want = {{kJanuary2, 10.25, 10.25, 10.25, 10.25}};
  CHECK(bars("update_id,best_bid_price,best_bid_qty,best_ask_price,best_ask_qty,transaction_time,"
             "event_time\n"
             "3000000000001,10,1,10.5,2,1704153601000,1704153601004\n") == want);
  CHECK(
      bars("time,bid,ask,last,volume,time_msc,flags\n1704153601,10,10.5,0.0,0,1704153601250,6\n") ==
      want);
  CHECK(bars("date,adj_close,bid,ask,volume\n2024-01-02,5,10,10.5,70\n") ==
        Bars{{kJanuary2, 5, 5, 5, 5, 70}});
}

TEST_CASE_METHOD(Reader,
                 "quotes that cannot be right are refused, and bars beside a bid stay bars") {
  CHECK_THAT(refusal("time,ask,bid\n2024-01-02 00:00:01,10,10.5\n2024-01-02 00:01:01,10,10.5\n"),
             Contains("2 crossed"));
  CHECK_THAT(refusal("time,bid,ask\n2024-01-02 00:00:01,10,10.5\n2024-01-02 00:01:01,10,oops\n"),
             Contains("bars.csv:3: 'oops' in column 'ask'"));
  CHECK_THAT(refusal("time,bid,close\n2024-01-02,10,10.5\n", {.rows = RowKind::kQuotes}),
             Contains("data.columns.ask"));
  CHECK(bars("time,b,a\n2024-01-02,10,10.5\n", {.columns = {.bid = "b", .ask = "a"}}).at(0).close ==
        10.25);

  const std::string snapshots =
      "time,bid,ask,last\n2024-01-02,10,10.5,10\n2024-01-03,11,11.5,11.5\n";
  CHECK(bars(snapshots).at(1).close == 11.5);
  CHECK(must(read(snapshots)).extra_columns.empty());
  CHECK(bars(snapshots, {.rows = RowKind::kQuotes}).at(1).close == 11.25);
}

}  // namespace
}  // namespace ml::test
