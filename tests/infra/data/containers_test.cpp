// Compression, archives, folders, JSON, and the limits. Each is written by its own library.
#include <zip.h>
#include <zlib.h>
#include <zstd.h>

#include "infra/data/reading.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;

std::string gzip(std::string_view text) {
  const TempDir dir;
  gzFile file = gzopen((dir.path() / "gz").c_str(), "wb1");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return read_text(dir.path() / "gz");
}

std::string zstd(std::string_view text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

std::string zip(const Cases& files) {
  const TempDir dir;
  zip_t* archive = zip_open((dir.path() / "zip").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, text] : files) {
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, text.data(), text.size(), 0), 0);
  }
  zip_close(archive);
  return read_text(dir.path() / "zip");
}

TEST_CASE_METHOD(Reader, "compressed files are read, in one frame or in several") {
  const std::string start = concat(kHeader, kFirst);
  for (const auto pack : {gzip, zstd}) {
    CHECK(bars(pack(concat(start, kSecond))) == two_bars());
    CHECK(bars(pack(start) + pack("") + pack(kSecond)) == two_bars());
    CHECK_THAT(refusal(pack(start) + "more"), Contains("damaged"));
  }
  const BarFile file = must(read(zip({{"README.txt", "Open the data in a spreadsheet.\n"},
                                      {"__MACOSX/._a.csv", "junk"},
                                      {"a.csv", start},
                                      {"b.csv.gz", gzip(concat(kHeader, kSecond))}})));
  CHECK(file.bars == two_bars());
  CHECK_THAT(warnings(file), Contains("skipped 1 file") && Contains("README.txt"));
  CHECK_THAT(refusal(zip({{"[Content_Types].xml", "<x/>"}})), Contains("workbook"));
}

std::string workbook(const std::string& rows, const std::string& properties = "") {
  const auto related = [](const char* id, const char* type, const char* target) {
    return concat(R"(<Relationship Id=")", id, R"(" Type="x/)", type, R"(" Target=")", target,
                  R"("/>)");
  };
  return zip(
      {{"[Content_Types].xml", "<Types/>"},
       {"xl/workbook.xml",
        "<workbook>" + properties +
            R"(<sheet name="Notes" r:id="n"/><sheet name="Bars" r:id="b"/></workbook>)"},
       {"xl/_rels/workbook.xml.rels",
        concat("<R>", related("n", "worksheet", "n.xml"), related("b", "worksheet", "/xl/b.xml"),
               related("s", "styles", "s.xml"), related("t", "sharedStrings", "t.xml"), "</R>")},
       {"xl/s.xml",
        R"(<S><numFmt numFmtId="164" formatCode="[Red]0.00&quot; USD&quot;"/><numFmt numFmtId="165" formatCode="dd\.mm\.yy"/>)"
        R"(<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf numFmtId="164"/><xf numFmtId="14"/><xf numFmtId="165"/></cellXfs></S>)"},
       {"xl/t.xml", "<sst><si><r><t>Da</t></r><r><t>tum</t></r><rPh><t>x</t></rPh></si></sst>"},
       {"xl/n.xml", "<sheetData/>"},
       {"xl/b.xml",
        R"(<sheetData><row r="3"><c r="B3" t="s"><v>0</v></c><c r="D3" t="inlineStr"><is><t>Schluss</t></is></c></row>)" +
            rows + "</sheetData>"}});
}

TEST_CASE_METHOD(Reader,
                 "a workbook's dates are known by their format, and its rows keep their numbers") {
  const std::string first =
      R"(<row><c r="B4" s="1"><v>45293</v></c><c r="D4"><f>1+1</f><v>1.234</v></c></row>)";
  const auto second = [](const char* close) {
    return concat(R"(<row r="7"><c r="B7" s="2"><v>45294.395833333336</v></c><c/><c><v>)", close,
                  "</v></c></row>");
  };
  const Bars found = bars(workbook(first + second("1.25")));
  CHECK(times_of(found) == "2024-01-02T00:00:00Z 2024-01-03T09:30:00Z");
  CHECK(found.at(0).close == 1.234);
  CHECK(times_of(bars(workbook(first, R"(<workbookPr date1904="1"/>)"))) == "2028-01-03T00:00:00Z");
  CHECK_THAT(refusal(workbook(first + second("-1")), {.sheet = "Bars"}), Contains("bars.csv:7: "));
  CHECK_THAT(refusal(workbook(first), {.sheet = "bars"}), Contains("'Notes', 'Bars'"));
  CHECK_THAT(refusal(workbook("<row>")), Contains("damaged"));
}

TEST_CASE_METHOD(Reader, "the folders of partitions give the symbol and the date") {
  for (const char* folder : {"symbol=A%2FB/date=2024-01-02/hour=07", "symbol=A%2FB/date=2024-01-03",
                             "symbol=C/date=2024-01-04"}) {
    fs::create_directories(dir.path() / folder);
    dir.write(concat(folder, "/0.json"), R"([{"close": 7}])");
  }
  dir.write("_metadata", "PAR1");
  const Reader other;
  fs::create_directory(other.dir.path() / "asset=equity");
  const auto own =
      other.dir.write("asset=equity/own.csv", "date,code,close\n2024-01-02,X,1\n2024-01-03,Y,1\n");
  CHECK_THAT(message_of(read_bars(own).status()), Contains("one of 'X', 'Y'"));
  CHECK(times_of(must(read_bars(dir.path(), {.symbol = "A/B"}))) ==
        "2024-01-02T00:00:00Z 2024-01-03T00:00:00Z");
  CHECK_THAT(message_of(read_bars(dir.path()).status()), Contains("one of 'A/B', 'C'"));
}

TEST_CASE_METHOD(Reader, "an archive that is cut short or corrupted is never a shorter series") {
  std::string text = "time,close\n";
  for (int row = 0; row < 20'000; ++row)
    text += concat(1'704'153'600 + row, ",", 1 + row % 97, "\n");
  for (const std::string& packed : {gzip(text), zstd(text), zip({{"a.csv", text}})}) {
    REQUIRE(bars(packed).size() == 20'000);
    for (const std::size_t size : {std::size_t{12}, packed.size() / 2, packed.size() - 5}) {
      CHECK_THAT(refusal(packed.substr(0, size), dropping), Contains("cut short"));
    }
  }
  for (std::string packed : {gzip(text), zip({{"a.csv", text}})}) {
    packed[packed.size() / 2] ^= 1;
    CHECK_THAT(refusal(packed, dropping), Contains("damaged"));
  }
}

TEST_CASE_METHOD(Reader, "the files of a folder or a pattern are one series") {
  fs::create_directories(dir.path() / "days/2024");
  dir.write("days/2024/b.csv", "date,close\n01/02/2024,1\n");  // alone, it could be February
  dir.write("days/a.csv.gz", gzip("close,date\n2,01/13/2024\n"));
  dir.write("days/manifest.json", R"({"files": [{"name": "a", "size": 5}]})");
  dir.write("days/.hidden.csv", "date,close\n01/14/2024,1\n");
  CHECK(times_of(must(read_bars(dir.path() / "days"))) ==
        "2024-01-02T00:00:00Z 2024-01-13T00:00:00Z");
  CHECK(must(read_bars(dir.path() / "days/*.gz")).size() == 1);
  CHECK_THAT(message_of(read_bars(dir.path() / "days/*.zst").status()),
             Contains("no file matches"));

  const auto with = [&](std::string_view bytes) {
    dir.write("days/c.csv", bytes);
    return message_of(read_bars(dir.path() / "days").status());
  };
  CHECK_THAT(with("date,close\n01/13/2024,3\n"), Contains("c.csv:2") && Contains("a.csv.gz:2"));
  CHECK_THAT(with("date,open,high\n01/15/2024,3,3\n"), Contains("c.csv: there is no close"));
  CHECK_THAT(with(gzip(kFirst).substr(0, 20)), Contains("cut short"));
}

TEST_CASE_METHOD(Reader, "JSON is read in the shapes that services and pandas give it") {
  const std::string text = GENERATE(values<std::string>({
      R"({"ticker": "X", "count": 2, "results": [
           {"v": 100, "o": 10, "c": 11, "h": 12, "l": 9, "t": 1704153600000},
           {"t": 1704240000000, "o": 11, "h": 13, "l": 10.5, "c": 12.5, "v": 2e2, "n": NaN}]})",
      R"([[1704153600000, "10", "12", "9", "11", "100"], [1704240000000, "11", "13", "10.5", "12.5", "200"]])",
      R"({"hd": {"ts_event": "2024-01-02"}, "open": 10, "high": 12, "low": 9, "close": 11, "volume": 100})"
      "\r\n\r\n"
      R"({"hd": {"ts_event": "2024-01-03"}, "open": 11, "high": 13, "low": 10.5, "close": 12.5, "volume": 200})",
      R"({"chart": [{"meta": {"ranges": ["1d", "5d"]}, "timestamp": [1704153600, 1704240000],
          "quote": [{"open": [10, 11], "high": [12, 13], "low": [9, 10.5], "close": [11, 12.5],
                     "volume": [100, 200]}]}]})",
      R"({"Series": {
          "2024-01-03": {"1. open": "11", "2. high": "13", "3. low": "10.5", "4. close": "12.5", "5. volume": "200"},
          "2024-01-02": {"1. open": "10", "2. high": "12", "3. low": "9", "4. close": "11", "5. volume": "100"}}})",
      R"({"Open": {"1704153600000": 10, "1704240000000": 11}, "High": {"1704153600000": 12, "1704240000000": 13},
          "Low": {"1704153600000": 9, "1704240000000": 10.5}, "Close": {"1704153600000": 11, "1704240000000": 12.5},
          "Volume": {"1704153600000": 100, "1704240000000": 200}})",
      R"({"columns": ["close", "low", "high", "open", "volume"], "index": [1704153600000, 1704240000000],
          "data": [[11, 9, 12, 10, 100], [12.5, 10.5, 13, 11, 200]]})",
  }));
  CAPTURE(text);
  CHECK(bars(text) == two_bars());
  CHECK_THAT(refusal(text.substr(0, text.size() - 1), dropping), Contains("damaged or cut short"));
}

TEST_CASE_METHOD(Reader, "JSON that could be read in two ways is refused") {
  const std::string two = R"({"A": [{"t": 1704153600, "c": 1}], "B": [{"t": 1704240000, "c": 2}]})";
  CHECK_THAT(refusal(two), Contains("one of 'A', 'B'"));
  CHECK(bars(two, {.symbol = "B"}).at(0).close == 2);
  CHECK_THAT(refusal(R"([{"t": 1704153600, "c": 1, "c": 2}])"), Contains("several columns"));
  CHECK_THAT(refusal(R"({"t": [1704153600, 1704240000], "c": [1]})"), Contains("the same rows"));
}

TEST_CASE_METHOD(Reader, "input past a limit is refused with the key that raises it") {
  const std::string csv = concat(kHeader, kFirst, kSecond);
  const std::string json = R"({"a": [{"t": 1704153600, "c": 1}]})";
  CHECK_THAT(refusal(csv + std::string(2'000'000, '1')),
             Contains(":4: the row's length") && Contains("data.limits.line_bytes"));
  CHECK_THAT(refusal(std::string(100'000, '[')), Contains("data.limits.json_depth"));
  CHECK_THAT(refusal(zstd(std::string(80'000'000, '\n').insert(0, csv))),
             Contains("unpacked_ratio"));
  CHECK_THAT(refusal(csv, {.limits = {.columns = 5}}), Contains("data.limits.columns"));
  CHECK(bars(csv, {.limits = {.line_bytes = 31, .columns = 6}}) == two_bars());
  CHECK_THAT(refusal(json, {.limits = {.json_depth = 2}}), Contains("data.limits.json_depth"));
  CHECK_THAT(refusal(json, {.limits = {.json_bytes = 10}}), Contains("data.limits.json_bytes"));
  CHECK(bars(json, {.limits = {.json_depth = 3}}).size() == 1);
  for (const std::string& packed : {gzip(csv), zip({{"a", csv + std::string(999, '\n')}})}) {
    const auto limit = static_cast<std::int64_t>(packed[0] == 'P' ? packed.size() : csv.size() - 1);
    CHECK_THAT(refusal(packed, {.limits = {.unpacked_bytes = limit}}), Contains("unpacked size"));
  }
}

}  // namespace
}  // namespace ml::test
