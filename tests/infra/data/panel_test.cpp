// The ways in which several instruments are saved.
#include <filesystem>
#include <string>

#include <catch2/catch.hpp>

#include <ml/infra/data/read_panel.hpp>

#include "infra/data/reading.hpp"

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
  for (const char* folder : {"files", "parts/symbol=C", "parts/symbol=LOW"})
    std::filesystem::create_directories(dir.path() / folder);
  dir.write("files/C.csv", first);
  dir.write("files/LOW.csv", second);
  dir.write("parts/symbol=C/part-0.csv", first);
  dir.write("parts/symbol=LOW/part-0.csv", second);

  const std::filesystem::path path =
      dir.path() / GENERATE("long.csv", "wide.csv", "levels.csv", "files", "parts");
  CAPTURE(path);
  const std::string both = "C 2:10 3:11 5:12;LOW 3:20 4:21 5:22;";
  CHECK(closes_in(must(read_panel(path, {.symbols = {"LOW", "C"}}))) == both);
  CHECK(closes_in(must(read_panel(path, {.symbols = {"LOW"}}))) == "LOW 3:20 4:21 5:22;");
  CHECK_THAT(message_of(read_panel(path, {.symbols = {"C", "IBM"}}).status()), Contains("IBM"));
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
  CHECK_THAT(message_of(read("instrument.lot\n1\n").status()), Contains("symbol"));
}

}  // namespace
}  // namespace ml::test
