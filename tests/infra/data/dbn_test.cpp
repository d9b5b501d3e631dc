#include "infra/data/reading.hpp"

namespace ml::test {
namespace {

template <class... Fields>
std::string pack(Fields... fields) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
  return bytes;
}

struct Mapping {
  std::string symbol;
  std::uint32_t instrument = 0;
  std::uint32_t first = 20240101;
  std::uint32_t end = 20250101;
};

std::string metadata(int version, const std::vector<Mapping>& mappings) {
  const std::uint16_t width = version == 1 ? 22 : 71;
  const auto padded = [&](std::string text) { return text.append(width - text.size(), '\0'); };
  std::string body(104, '\0');
  if (version > 1) body.replace(45, 2, pack(width));
  body += pack(1U) + padded("asked") + pack(0U, 0U, static_cast<std::uint32_t>(mappings.size()));
  for (const Mapping& mapping : mappings) {
    body += padded(mapping.symbol) + pack(1U, mapping.first, mapping.end) +
            padded(std::to_string(mapping.instrument));
  }
  return pack('D', 'B', 'N', static_cast<char>(version), static_cast<std::uint32_t>(body.size())) +
         body;
}

std::string record(std::uint8_t type, std::uint32_t instrument, std::int64_t time_ns,
                   const std::string& body, std::uint16_t publisher = 1) {
  const auto words = static_cast<std::uint8_t>(4 + body.size() / 4);
  return pack(words, type, publisher, instrument, time_ns) + body;
}

std::int64_t fixed(double price) { return std::llround(price * 1e9); }

std::string daily(std::uint32_t instrument, const Bar& bar, std::uint16_t publisher = 1) {
  return record(0x23, instrument, bar.time_ns,
                pack(fixed(bar.open), fixed(bar.high), fixed(bar.low), fixed(bar.close),
                     static_cast<std::uint64_t>(bar.volume)),
                publisher);
}

TEST_CASE_METHOD(Reader, "DBN bars are read in every version, by symbol") {
  const int version = GENERATE(1, 2, 3);
  const Bars want = two_bars();
  const std::string header = metadata(version, {{"ESH4", 7}, {"ESH4-ESM4", 8}});
  const std::string no_prices = pack(INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, 0L);
  const std::string bytes = header + daily(7, want[0]) + daily(8, {kJanuary2, -2, -1, -3, -2, 5}) +
                            record(0x7F, 7, 0, "skip") + daily(7, want[1]) +
                            record(0x23, 7, kJanuary2 + 2 * kNanosPerDay, no_prices);
  const BarFile file = must(read(bytes, {.symbol = "ESH4"}));
  CHECK(file.bars == want);
  CHECK(file.dropped == 1);
  CHECK(bars(bytes, {.symbol = "7"}) == want);
  CHECK_THAT(refusal(bytes), Contains("one of 'ESH4', 'ESH4-ESM4'"));
  CHECK_THAT(refusal(bytes, {.symbol = "ESH4-ESM4"}), Contains("row 2: open -2 is not above 0"));
  CHECK_THAT(refusal(header), Contains("no row has prices"));
}

TEST_CASE_METHOD(Reader, "a DBN file that is damaged or cut anywhere in a record is an error") {
  const std::string start = metadata(3, {{"A", 7}}) + daily(7, two_bars()[0]);
  const std::string bytes = start + daily(7, two_bars()[1]);
  for (std::size_t size = 4; size < bytes.size(); ++size) {
    if (size == start.size() || size == start.size() - 56) continue;
    CHECK_THAT(refusal(bytes.substr(0, size), dropping), Contains("cut short"));
  }
  CHECK_THAT(refusal(start + std::string(56, '\0')), Contains("record 2 is only 0 bytes"));
  CHECK_THAT(refusal(start + record(0x23, 7, 0, "tiny")), Contains("record 2 is only 20 bytes"));
  CHECK_THAT(refusal(start + record(0x21, 7, 0, std::string(40, 1))), Contains("each schema"));
  CHECK_THAT(refusal(metadata(4, {})), Contains("version 4"));
  CHECK_THAT(refusal(metadata(3, {}) + record(0xA0, 7, 0, "")),
             Contains("is a bar, a trade or a quote"));
}

TEST_CASE_METHOD(Reader, "DBN trades become bars by the time at which they were received") {
  const std::uint8_t type = GENERATE(0x00, 0x01);
  const auto event = [&](char action, int second, double price, std::uint32_t size) {
    const std::int64_t received_ns = kJanuary2 + second * kNanosPerSecond;
    const std::string body = pack(fixed(price), size, action, 'B', '\0', '\0', received_ns, 0, 0U);
    return record(type, 7, received_ns - 1000, body + std::string(32L * type, '\0'));
  };
  CHECK(bars(metadata(2, {{"A", 7}}) + event('T', 0, 10, 1) + event('A', 1, 99, 9) +
             event('T', 59, 9.25, 2) + event('T', 60, 11, 4)) ==
        Bars{{kJanuary2, 10, 10, 9.25, 9.25, 3}, {kJanuary2 + kMinute, 11, 11, 11, 11, 4}});
}

TEST_CASE_METHOD(Reader, "a roll is not a return") {
  const std::string bytes =
      metadata(3, {{"ES.c.0", 7, 20240101, 20240103}, {"ES.c.0", 8, 20240103}}) +
      daily(7, {kJanuary2, 5, 6, 4.5, 5.5, 100}) + daily(8, two_bars()[1]);
  const BarFile file = must(read(bytes));
  CHECK(file.bars == two_bars());
  CHECK_THAT(warnings(file), Contains("1 roll"));
  CHECK(bars(bytes, {.adjust = false}).at(0).close == 5.5);

  const std::string both = metadata(3, {{"ES.FUT", 7}, {"ES.FUT", 8}}) + daily(7, two_bars()[0]) +
                           daily(8, two_bars()[0]);
  CHECK_THAT(refusal(both), Contains("several contracts") && Contains("one of '7', '8'"));
}

TEST_CASE_METHOD(Reader, "a share's new id is no roll") {
  const std::string bytes = metadata(3, {{"ACME", 7, 20240101, 20240103}, {"ACME", 8, 20240103}}) +
                            daily(7, {kJanuary2, 10, 12, 9, 10, 100}) + daily(8, two_bars()[1]);
  CHECK(bars(bytes).at(0).close == 10);
  CHECK(bars(bytes, {.columns = {.contract = "instrument_id"}}).at(0).close == 11);
}

TEST_CASE_METHOD(Reader,
                 "live DBN names each instrument in records, and may give its id to another") {
  const int version = GENERATE(1, 3);
  const auto mapping = [&](std::uint32_t instrument, std::string asked, std::string own) {
    for (std::string* symbol : {&asked, &own}) {
      symbol->resize(version == 1 ? 22 : 71);
      if (version > 1) symbol->insert(0, 1, '\1');
    }
    return record(0x16, instrument, 0, asked + own + std::string(version == 1 ? 20 : 16, '\0'));
  };
  const Bars want = two_bars();
  const Bar other{kJanuary2 + kNanosPerDay, 5, 5, 5, 5, 1};
  const std::string bytes = metadata(version, {}) + mapping(7, "ALL_SYMBOLS", "A") +
                            daily(7, want[0]) + mapping(7, "ALL_SYMBOLS", "B") +
                            mapping(8, "ALL_SYMBOLS", "A") + daily(7, other) + daily(8, want[1]);
  CHECK(bars(bytes, {.symbol = "A"}) == want);
  CHECK(bars(bytes, {.symbol = "B"}) == Bars{other});
  CHECK(bars(metadata(version, {}) + mapping(7, "ES.c.0", "ESH4") +
             daily(7, {kJanuary2, 5, 6, 4.5, 5.5, 100}) + mapping(8, "ES.c.0", "ESM4") +
             daily(8, want[1])) == want);
}

TEST_CASE_METHOD(Reader, "a download's empty days and side files are passed over") {
  const std::string body = pack(fixed(10), 2U, 'T', 'B', '\0', '\0', kJanuary2, 0, 0U);
  dir.write("1.dbn", metadata(3, {{"A", 7}}));
  dir.write("2.dbn", metadata(3, {{"A", 7}}) + record(0, 7, kJanuary2, body));
  dir.write(
      "condition.json",
      R"([{"date": "2024-01-01", "condition": "available"}, {"date": "2024-01-02", "condition": "available"}])");
  dir.write("metadata.json", R"({"version": 1, "query": {"start": 1704153600000000000}})");
  dir.write("symbology.json",
            R"({"result": {}, "start_date": "2024-01-01", "message": "OK", "status": 0})");
  dir.write("symbology.csv", "raw_symbol,instrument_id,date\nA,7,2024-01-01\nA,7,2024-01-02\n");
  CHECK(must(read_bars(dir.path())) == Bars{{kJanuary2, 10, 10, 10, 10, 2}});
  dir.write("more.csv", "date,x,y,z\n2024-01-03,1,2,3\n2024-01-04,1,2,3\n");
  CHECK_THAT(message_of(read_bars(dir.path()).status()), Contains("more.csv"));
}

TEST_CASE_METHOD(Reader, "the bars of several publishers are joined") {
  CHECK(bars(metadata(3, {{"A", 7}}) + daily(7, {kJanuary2, 9.5, 12, 9.5, 10, 30}, 1) +
             daily(7, {kJanuary2, 10, 11, 9, 11, 70}, 2)) == Bars{two_bars()[0]});
}

TEST_CASE("bars made of Databento's trades equal Databento's own", "[data]") {
  const Bars theirs = must(read_bars(
      data_file("dbn/es_ohlcv-1m_2024-07-01T23-40_2024-07-02T00-10.dbn.zst"), {.symbol = "ESU4"}));
  for (const char* schema : {"trades", "mbp-1"}) {
    const std::string name =
        concat("dbn/es_", schema, "_2024-07-01T23-58_2024-07-02T00-02.dbn.zst");
    CHECK(must(read_bars(data_file(name))) == Bars(theirs.begin() + 18, theirs.begin() + 22));
  }
}

}  // namespace
}  // namespace ml::test
