#include "data/reading.hpp"

#if ML_ARROW

#include <arrow/io/memory.h>
#include <arrow/ipc/feather.h>
#include <arrow/ipc/writer.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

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
  for (const std::size_t cut : {8, 20}) {
    CHECK_THAT(refusal(bytes.substr(0, bytes.size() - cut), dropping), Contains("cut short"));
  }
}

}  // namespace
}  // namespace ml::test

#else

TEST_CASE_METHOD(ml::test::Reader, "a build without Arrow says so") {
  CHECK_THAT(refusal("PAR1"), Catch::Contains("no Arrow"));
}

#endif
