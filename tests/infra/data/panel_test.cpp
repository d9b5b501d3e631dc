// The ways in which several instruments are saved.
#include <filesystem>
#include <string>

#include <ml/infra/data/read_panel.hpp>

#include "infra/data/reading.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

// Each symbol with the days of January and its closes on them.
std::string closes_in(const PanelFile& file) {
  std::string text;
  for (const InstrumentBars& own : file.instruments) {
    text += own.symbol;
    for (const Bar& bar : own.bars)
      text += concat(" ", 2 + ((bar.time_ns - kJanuary2) / kNanosPerDay), ":", bar.close);
    text += ";";
  }
  return text;
}

TEST_CASE("a panel reads the same from every layout, and a missing bar stays missing") {
  const TempDir dir;
  const std::string first = "date,close\n2024-01-02,10\n2024-01-03,11\n2024-01-05,12\n";
  const std::string second = "date,close\n2024-01-03,20\n2024-01-04,21\n2024-01-05,22\n";
  dir.write("long.csv",
            "date,ticker,close\n2024-01-02,C,10\n2024-01-03,LOW,20\n2024-01-03,C,11\n"
            "2024-01-04,LOW,21\n2024-01-05,C,12\n2024-01-05,LOW,22\n");
  const std::string rows = "2024-01-02,,10\n2024-01-03,20,11\n2024-01-04,21,\n2024-01-05,22,12\n";
  dir.write("wide.csv", "Date,LOW,C\n" + rows);
  dir.write("levels.csv", "Price,Close,Close\nTicker,LOW,C\nDate,,\n" + rows);
  dir.write("grouped.csv",
            "Ticker,LOW,LOW,C,C,T,T\nPrice,Close,Volume,Close,Volume,Close,Volume\nDate,,,,,,\n"
            "2024-01-02,,,10,1,5,1\n2024-01-03,20,1,11,1,5,1\n2024-01-04,21,1,,,5,1\n2024-01-05,22,"
            "1,12,1,5,1\n");
  dir.write("sheet.csv",
            "index,Date,LOW,C\n0,2024-01-02,#N/A N/A,10\n1,2024-01-03,20,11\n2,2024-01-04,21,#N/A "
            "N/A\n3,2024-01-05,22,12\n");
  for (const char* folder : {"files", "parts/symbol=C", "parts/symbol=LOW"})
    std::filesystem::create_directories(dir.path() / folder);
  dir.write("files/C.csv", first);
  dir.write("files/LOW.csv", second);
  dir.write("parts/symbol=C/part-0.csv", first);
  dir.write("parts/symbol=LOW/part-0.csv", second);

  const std::filesystem::path path =
      dir.path() /
      GENERATE("long.csv", "wide.csv", "levels.csv", "grouped.csv", "sheet.csv", "files", "parts");
  CAPTURE(path);
  const std::string both = "C 2:10 3:11 5:12;LOW 3:20 4:21 5:22;";
  CHECK(closes_in(must(read_panel(path, {.symbols = {"LOW", "C"}}))) == both);
  CHECK(closes_in(must(read_panel(path, {.symbols = {"LOW"}}))) == "LOW 3:20 4:21 5:22;");
  CHECK_THAT(message_of(read_panel(path, {.symbols = {"C", "IBM"}}).status()), Contains("IBM"));
}

TEST_CASE("no column of a wide table is left out in silence") {
  const TempDir dir;
  const auto read = [&](const std::string& header, const std::vector<std::string>& symbols) {
    return read_panel(
        dir.write("wide.csv", header + "\n0,2024-01-02,10,20,30,a\n1,2024-01-03,11,21,31,b\n"),
        {.symbols = symbols});
  };
  const PanelFile file = must(read("index,date,A,B,C,remark", {"all"}));
  CHECK(closes_in(file) == "A 2:10 3:11;B 2:20 3:21;C 2:30 3:31;");
  CHECK_THAT(warnings(file), Contains("'remark'"));
  CHECK_THAT(message_of(read("index,date,btc,c,eth,remark", {"all"}).status()),
             Contains("'c' may be"));
  CHECK(closes_in(must(read("index,date,btc,c,eth,remark", {"btc", "c"}))) ==
        "btc 2:10 3:11;c 2:20 3:21;");
}

TEST_CASE("a table of instruments gives each its own keys, and names what is wrong in it") {
  const TempDir dir;
  std::vector<std::string> notes;
  const auto read = [&](const char* csv) {
    return read_instruments(dir.write("terms.csv", csv), notes);
  };
  const MarketOptions common{
      .costs = {.spread_bps = 3},
      .instruments = must(read("symbol,instrument.multiplier,costs.spread_bps,sector\nES,50,,"
                               "index\nCL,1000,1.5,oil\n"))};
  CHECK(must(options_of("ES", common)).instrument.multiplier == 50);
  CHECK(must(options_of("ES", common)).costs.spread_bps == 3);
  CHECK(must(options_of("CL", common)).costs.spread_bps == 1.5);
  CHECK_THAT(absl::StrJoin(notes, " "), Contains("sector"));
  CHECK_THAT(message_of(options_of("GC", common).status()), Contains("'GC'"));
  CHECK_THAT(message_of(read("symbol,instrument.lot\nES,1\nES,2\n").status()), Contains("'ES'"));
  CHECK_THAT(message_of(read("symbol,instrument.lot\nES,many\n").status()),
             Contains("instrument.lot"));
  CHECK_THAT(message_of(read("symbol,lot\nES,#N/A\n").status()), Contains("instrument.lot"));
  CHECK_THAT(message_of(read("symbol,cash_rate\nES,0.1\n").status()), Contains("same for all"));
  CHECK(must(read("Our terms\nSymbol;Spread Bps\nC;1,5\n"))->at("C").at("costs.spread_bps") ==
        "1.5");
  CHECK_THAT(message_of(read("instrument.lot\n1\n").status()), Contains("symbol"));
}

}  // namespace
}  // namespace ml::test
