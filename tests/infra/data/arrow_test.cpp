#include "infra/data/reading.hpp"

#if ML_ARROW

#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/feather.h>
#include <arrow/ipc/writer.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include <ml/infra/data/read_table.hpp>

#include "infra/data/reader.hpp"

namespace ml::test {
namespace {

enum class Format : std::uint8_t { kParquet, kFeather, kStream };

// Each row is a batch of its own.
std::string write(Format format, const std::string& zone) {
  const arrow::FieldVector fields = {
      arrow::field("('Open', 'X')", arrow::int32()),
      arrow::field("('High', 'X')", arrow::utf8()),
      arrow::field("('Low', 'X')", arrow::float32()),
      arrow::field("('Close', 'X')", arrow::decimal128(9, 2)),
      arrow::field("('Volume', 'X')", arrow::float64()),
      arrow::field("tags", arrow::list(arrow::int8())),
      arrow::field("Date", arrow::timestamp(arrow::TimeUnit::MILLI, zone))};
  const std::array values = {"[10, 11, null]",
                             R"(["12", "13", null])",
                             "[9, 10.5, NaN]",
                             R"(["11.00", "12.50", null])",
                             "[100, 200, 0]",
                             "[[1], [], null]",
                             "[1704153600000, 1704240000000, 1704326400000]"};
  arrow::ArrayVector columns;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    columns.push_back(
        arrow::json::ArrayFromJSONString(fields[at]->type(), values.at(at)).ValueOrDie());
  }
  const auto table = arrow::Table::Make(arrow::schema(fields), columns);
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  if (format == Format::kParquet) {
    REQUIRE(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), out, 1).ok());
  } else if (format == Format::kFeather) {
    auto properties = arrow::ipc::feather::WriteProperties::Defaults();
    properties.chunksize = 1;
    REQUIRE(arrow::ipc::feather::WriteTable(*table, out.get(), properties).ok());
  } else {
    const auto writer = arrow::ipc::MakeStreamWriter(out, table->schema()).ValueOrDie();
    REQUIRE((writer->WriteTable(*table, 1).ok() && writer->Close().ok()));
  }
  return out->Finish().ValueOrDie()->ToString();
}

TEST_CASE_METHOD(Reader, "Parquet, Feather and Arrow streams are read, whatever their types") {
  const Format format = GENERATE(Format::kParquet, Format::kFeather, Format::kStream);
  const std::string bytes = write(format, "Asia/Tokyo");
  const BarFile file = must(read(bytes, {.timezone = "Europe/Paris"}));
  CHECK(file.bars == two_bars());
  CHECK(file.dropped == 1);
  CHECK(bars(write(format, ""), {.timezone = "Europe/Paris"}).at(0).time_ns ==
        kJanuary2 - 60 * kMinute);
  CHECK_THAT(refusal(bytes.substr(0, bytes.size() - 20), dropping), Contains("cut short"));
  // A stream may end without its mark.
  CHECK(read(bytes.substr(0, bytes.size() - 8)).ok() == (format == Format::kStream));
}

// Of two rows, with the closes 11 and 12.5.
std::shared_ptr<arrow::Table> closes_beside(const std::shared_ptr<arrow::Field>& field,
                                            const std::shared_ptr<arrow::Array>& values) {
  const auto closes = arrow::json::ArrayFromJSONString(arrow::float64(), "[11, 12.5]").ValueOrDie();
  return arrow::Table::Make(arrow::schema({field, arrow::field("close", arrow::float64())}),
                            {values, closes});
}

std::string as_parquet(const arrow::Table& table) {
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  parquet::WriterProperties::Builder properties;
  properties.enable_page_checksum()->disable_dictionary()->disable_statistics();
  REQUIRE(
      parquet::arrow::WriteTable(table, arrow::default_memory_pool(), out, 9, properties.build(),
                                 parquet::ArrowWriterProperties::Builder().store_schema()->build())
          .ok());
  return out->Finish().ValueOrDie()->ToString();
}

TEST_CASE_METHOD(Reader, "a period of pandas is its start, and a page's checksum is checked") {
  // From pandas: Period("2024-01-02 09:35", frequency).ordinal and .start_time.
  const auto [frequency, ordinal, start] =
      GENERATE(table<std::string, int, std::string>({{"D", 19724, "2024-01-02T00:00"},
                                                     {"B", 14088, "2024-01-02T00:00"},
                                                     {"5min", 28403135, "2024-01-02T09:35"},
                                                     {"W-SUN", 2819, "2024-01-01T00:00"},
                                                     {"W-FRI", 2818, "2023-12-30T00:00"},
                                                     {"M", 648, "2024-01-01T00:00"},
                                                     {"Q-NOV", 216, "2023-12-01T00:00"},
                                                     {"Y-JUN", 54, "2023-07-01T00:00"}}));
  const auto notes =
      arrow::key_value_metadata({"ARROW:extension:name", "ARROW:extension:metadata"},
                                {"pandas.period", concat(R"({"freq": ")", frequency, R"("})")});
  const auto ordinals =
      arrow::json::ArrayFromJSONString(arrow::int64(), concat("[", ordinal, ",", ordinal + 1, "]"));
  std::string bytes =
      as_parquet(*closes_beside(arrow::field("time", arrow::int64(), true, notes), *ordinals));
  CHECK(format_time(bars(bytes).at(0).time_ns) == start + ":00Z");

  bytes.at(bytes.find(std::string("\0\0\0\0\0\0\x29\x40", 8))) ^= 1;  // 12.5
  CHECK_THAT(refusal(bytes), Contains("damaged"));
}

TEST_CASE_METHOD(Reader, "symbols in a dictionary of string views stay apart") {
  const auto type = arrow::dictionary(arrow::uint32(), arrow::utf8_view());
  const auto symbols = arrow::json::DictArrayFromJSONString(type, "[1, 0]", R"(["A", "B"])");
  const auto dates = arrow::json::ArrayFromJSONString(arrow::date32(), "[19724, 19725]");
  const auto both = closes_beside(arrow::field("symbol", type), *symbols)
                        ->AddColumn(0, arrow::field("date", arrow::date32()),
                                    std::make_shared<arrow::ChunkedArray>(*dates));
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  REQUIRE(arrow::ipc::feather::WriteTable(**both, out.get()).ok());
  const std::string bytes = out->Finish().ValueOrDie()->ToString();
  CHECK(bars(bytes, {.symbol = "A"}).at(0).close == 12.5);
  CHECK_THAT(refusal(bytes), Contains("one of 'A', 'B'"));
}

TEST_CASE_METHOD(Reader, "a day that starts at midnight in the column's zone keeps its date") {
  const auto type = arrow::timestamp(arrow::TimeUnit::SECOND, GENERATE("Asia/Tokyo", "+09:00"));
  const auto times = arrow::json::ArrayFromJSONString(type, "[1704121200, 1704207600]");
  const std::string bytes = as_parquet(*closes_beside(arrow::field("time", type), *times));
  CHECK(bars(bytes, {.interval = "1d"}).at(0).time_ns == kJanuary2);
}

struct JsonColumn {
  std::string name;
  std::shared_ptr<arrow::DataType> type;
  std::string json;
};

// The columns as Feather, and as CSV in the text that Arrow itself makes of them.
std::pair<std::string, std::string> feather_and_csv(const std::vector<JsonColumn>& columns) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  std::vector<std::string> lines;
  for (const auto& [name, type, json] : columns) {
    fields.push_back(arrow::field(name, type));
    arrays.push_back(arrow::json::ArrayFromJSONString(type, json).ValueOrDie());
    const auto texts = arrow::compute::Cast(*arrays.back(), arrow::utf8()).ValueOrDie();
    const char* comma = lines.empty() ? "" : ",";
    lines.resize(texts->length() + 1);
    lines[0] += comma + name;
    for (std::int64_t row = 0; row < texts->length(); ++row) {
      lines[row + 1] += comma + (texts->IsNull(row) ? "" : (*texts->GetScalar(row))->ToString());
    }
  }
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto table = arrow::Table::Make(arrow::schema(fields), arrays);
  REQUIRE(arrow::ipc::feather::WriteTable(*table, out.get()).ok());
  return {out->Finish().ValueOrDie()->ToString(), absl::StrJoin(lines, "\n")};
}

TEST_CASE_METHOD(Reader, "typed times give the bars and the errors that their text does") {
  using arrow::TimeUnit;
  const std::vector<JsonColumn> times = {
      {"date", arrow::date32(), "[-1, 19724]"},
      {"date", arrow::date64(), "[-86400000, 1704153600000]"},
      {"date", arrow::int32(), "[20240102, 20240103]"},
      {"date", arrow::int64(), "[1704153600, 1704240000123]"},
      {"date", arrow::uint64(), "[1704153600000001, 1704240000000000001]"},
      {"date", arrow::uint64(), "[1704153600, 18446744073709551615]"},
      {"date", arrow::timestamp(TimeUnit::SECOND), "[-8520336000, 7258118399]"},
      {"date", arrow::timestamp(TimeUnit::SECOND), "[0, -8520336001]"},
      {"date", arrow::timestamp(TimeUnit::MILLI, "UTC"), "[0, 7258118400000]"},
      {"date", arrow::timestamp(TimeUnit::MICRO), "[1710037800000000, 1730597400000001]"},
      {"date", arrow::timestamp(TimeUnit::NANO, "UTC"), "[-1, 1704153600123456789]"}};
  const JsonColumn close{"close", arrow::float64(), "[11, 12.5]"};
  const JsonColumn clock{"time", arrow::time32(TimeUnit::SECOND), "[34200, 34260]"};
  const auto outcome = [&](const std::string& bytes, const DataOptions& options) {
    const Result<BarFile> file = read(bytes, options);
    if (file.ok()) return concat(file->bars.front().time_ns, " ", file->bars.back().time_ns);
    const std::string message = message_of(file.status());
    return message.substr(
        message.find(": "));  // the place is a line in one, and a row in the other
  };
  for (const JsonColumn& time : times) {
    for (const auto& [feather, csv] :
         {feather_and_csv({time, close}), feather_and_csv({time, clock, close})}) {
      for (const DataOptions& options : {DataOptions{},
                                         {.timezone = "America/New_York"},
                                         {.time_format = TimeFormat::kYearFirst},
                                         {.time_format = TimeFormat::kEpochMillis}}) {
        CAPTURE(csv, options.timezone, options.time_format);
        CHECK(outcome(feather, options) == outcome(csv, options));
      }
    }
  }
}

TEST_CASE_METHOD(Reader, "typed numbers are those of their text, in bars, panels and tables") {
  const auto [feather, csv] = feather_and_csv(
      {{"date", arrow::date32(), "[19724, 19725, 19726, null]"},
       {"symbol", arrow::int8(), "[7, 7, 7, 7]"},
       {"close", arrow::float64(), "[0.1, 0.10000000000000002, 0.11, NaN]"},
       {"volume", arrow::uint64(), "[9007199254740993, 18446744073709551615, null, null]"},
       {"rate", arrow::decimal128(30, 12),
        R"(["0.100000000000", "-1234567.123456789012", "3.000000000000", null])"},
       {"count", arrow::int64(), "[-9007199254740993, 0, 1, null]"}});
  const DataOptions options{.extra_features = {"rate", "count"}};
  const BarFile want = must(read(csv, options));
  const std::filesystem::path path = dir.write("bars.feather", feather);
  const NumberTable table = must(read_table(path, dropping, {"rate", "count"}));
  for (const BarFile& file : {must(read_bar_file(path, options)),
                              must(data::read_symbols(path, options, {})).at("7").file}) {
    CHECK(file.bars == want.bars);
    CHECK(file.dropped == 1);
    for (const int at : {0, 1}) {
      CHECK(file.extra_features.at(at).values == want.extra_features.at(at).values);
      CHECK(table.columns.at(at).values == want.extra_features.at(at).values);
    }
  }
}

TEST_CASE_METHOD(Reader, "a typed price has no decimal mark, and must be finite") {
  const JsonColumn date{"date", arrow::date32(), "[19724, 19725]"};
  const auto closes = [&](const std::shared_ptr<arrow::DataType>& type, const char* json) {
    return feather_and_csv({date, {"close", type, json}}).first;
  };
  CHECK(bars(closes(arrow::float32(), "[0.1, 0.1]")).at(0).close == double{0.1F});
  CHECK(bars(closes(arrow::float64(), "[1.234, 1.5]"), {.decimal = DecimalMark::kComma})
            .at(0)
            .close == 1.234);
  CHECK_THAT(refusal(closes(arrow::float64(), "[1, Inf]")),
             Contains("row 2: 'inf' in column 'close'"));
}

}  // namespace
}  // namespace ml::test

#else

TEST_CASE_METHOD(ml::test::Reader, "a build without Arrow says so") {
  CHECK_THAT(refusal("PAR1"), Catch::Contains("no Arrow"));
}

#endif
