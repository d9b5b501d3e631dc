// Parquet, Feather and Arrow streams as a table, where the build has Arrow.
#include "infra/data/cells/messages.hpp"
#include "infra/data/tables/table.hpp"
#include "infra/text/strings.hpp"

#if ML_ARROW

#include <array>
#include <charconv>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/feather.h>
#include <arrow/ipc/reader.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>

#include "infra/data/bytes/unpack.hpp"
#include "infra/data/tables/pandas_periods.hpp"
#include "infra/text/json.hpp"

namespace ml::data {
namespace {

using Bytes = std::shared_ptr<arrow::Buffer>;
using Batches = std::shared_ptr<arrow::RecordBatchReader>;
using Array = std::shared_ptr<arrow::Array>;

// What a reader of batches needs to outlive it comes first.
struct Opened {
  std::unique_ptr<parquet::arrow::FileReader> parquet;
  Batches batches;
  const char* format = "Feather";
  std::int64_t stated_bytes = 0;
};

arrow::Result<Opened> open_batches(const Bytes& bytes) try {
  const auto input = std::make_shared<arrow::io::BufferReader>(bytes);
  const auto start = static_cast<std::string_view>(*bytes);
  Opened opened;
  if (start.starts_with("PAR1")) {
    opened.format = "Parquet";
    parquet::ReaderProperties properties(arrow::system_memory_pool());
    properties.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(input, properties));
    ARROW_ASSIGN_OR_RAISE(opened.parquet,
                          builder.memory_pool(arrow::system_memory_pool())->Build());
    const auto metadata = opened.parquet->parquet_reader()->metadata();
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      opened.stated_bytes += metadata->RowGroup(group)->total_byte_size();
    }
    ARROW_ASSIGN_OR_RAISE(opened.batches, opened.parquet->GetRecordBatchReader());
  } else if (start.starts_with("FEA1")) {
    ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::feather::Reader::Open(input));
    std::shared_ptr<arrow::Table> table;
    ARROW_RETURN_NOT_OK(reader->Read(&table));
    opened.batches = std::make_shared<arrow::TableBatchReader>(table);
  } else if (start.starts_with("ARROW1")) {
    ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchFileReader::Open(input));
    auto next = [reader, at = 0]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
      if (at == reader->num_record_batches()) return nullptr;
      return reader->ReadRecordBatch(at++);
    };
    ARROW_ASSIGN_OR_RAISE(opened.batches, arrow::RecordBatchReader::MakeFromIterator(
                                              arrow::MakeFunctionIterator(next), reader->schema()));
  } else {
    opened.format = "Arrow stream";
    ARROW_ASSIGN_OR_RAISE(opened.batches, arrow::ipc::RecordBatchStreamReader::Open(input));
  }
  return opened;
} catch (const parquet::ParquetException& failure) {
  return arrow::Status::Invalid(failure.what());
}

// Of a column of pandas' periods, and else empty.
std::string frequency_of(const arrow::Field& field) {
  const auto& notes = field.metadata();
  if (!notes || notes->Get("ARROW:extension:name").ValueOr("") != "pandas.period") return "";
  const Json type = Json::parse(notes->Get("ARROW:extension:metadata").ValueOr(""), nullptr, false);
  return type.contains("freq") && type["freq"].is_string() ? type["freq"].get<std::string>() : "?";
}

// One column of a batch, as text that reads back exactly. A type that has no text is empty.
class Column {
 public:
  Column(Array array, const arrow::Field& field) : frequency_(frequency_of(field)) {
    if (array->type_id() == arrow::Type::DICTIONARY) {
      dictionary_ = std::static_pointer_cast<arrow::DictionaryArray>(array);
      array = dictionary_->dictionary();
    }
    if (!frequency_.empty()) {
      periods_ = std::static_pointer_cast<arrow::Int64Array>(cast(array, arrow::int64()));
      return;
    }
    if (arrow::is_floating(array->type_id())) {
      numbers_ = std::static_pointer_cast<arrow::DoubleArray>(cast(array, arrow::float64()));
      return;
    }
    // The counts are of UTC whatever the zone, which then need not be known.
    if (const auto* type = dynamic_cast<const arrow::TimestampType*>(array->type().get());
        type != nullptr && !type->timezone().empty()) {
      array = cast(array, arrow::timestamp(type->unit(), "UTC"));
    }
    texts_ = std::static_pointer_cast<arrow::LargeStringArray>(cast(array, arrow::large_utf8()));
  }

  std::string_view at(std::int64_t row) {
    if (dictionary_ && dictionary_->IsNull(row)) return {};
    if (dictionary_) row = dictionary_->GetValueIndex(row);
    if (periods_ && periods_->IsValid(row)) {
      const auto start = start_of_period(frequency_, periods_->Value(row));
      return period_ = start ? absl::FormatCivilTime(*start) : "a period of " + frequency_;
    }
    if (texts_ && texts_->IsValid(row)) return trim(texts_->GetView(row));
    if (!numbers_ || numbers_->IsNull(row)) return {};
    const double value = numbers_->Value(row);
    // An epoch must keep all of its digits, and only vast or tiny numbers do not fit that way.
    auto written = std::to_chars(digits_.begin(), digits_.end(), value, std::chars_format::fixed);
    if (written.ec != std::errc()) written = std::to_chars(digits_.begin(), digits_.end(), value);
    return {digits_.data(), written.ptr};
  }

 private:
  static Array cast(const Array& array, const std::shared_ptr<arrow::DataType>& type) {
    if (!array) return nullptr;
    arrow::Result<Array> result = arrow::compute::Cast(*array, type);
    if (result.status().IsOutOfMemory()) throw std::bad_alloc();
    return std::move(result).ValueOr(nullptr);
  }

  std::string frequency_;
  std::string period_;
  std::shared_ptr<arrow::Int64Array> periods_;
  std::shared_ptr<arrow::DictionaryArray> dictionary_;  // then the others hold its values
  std::shared_ptr<arrow::DoubleArray> numbers_;
  std::shared_ptr<arrow::LargeStringArray> texts_;
  std::array<char, 40> digits_{};
};

// As Abseil names it.
std::string zone_of(const arrow::Schema& schema) {
  for (const auto& field : schema.fields()) {
    const auto* type = dynamic_cast<const arrow::TimestampType*>(field->type().get());
    if (type == nullptr) continue;
    const std::string& zone = type->timezone();
    return zone.find(':') == kNowhere ? zone : concat("Fixed/UTC", zone, ":00");
  }
  return "";
}

struct Scan {
  std::string name;
  Bytes bytes;
  DataLimits limits;

  Status damaged(const arrow::Status& why) const {
    if (why.IsOutOfMemory()) return error(ErrorKind::kMemory, name, ": it does not fit in memory");
    return fault(name, ": the file is damaged or cut short (", excerpt(why.message()),
                 "); fetch it again");
  }

  Result<Opened> open() const {
    arrow::Result<Opened> opened = open_batches(bytes);
    if (!opened.ok()) return damaged(opened.status());
    ML_RETURN_IF_ERROR(check_unpacked(name, bytes->size(), opened->stated_bytes, limits));
    return std::move(opened).ValueUnsafe();
  }

  Status operator()(const RowVisitor& visit) const {
    ML_ASSIGN_OR_RETURN(const Opened opened, open());
    std::int64_t number = 0;
    for (const auto& next : *opened.batches) {
      const arrow::Status sound = next.ok() ? (*next)->ValidateFull() : next.status();
      if (!sound.ok()) return damaged(sound);
      const arrow::RecordBatch& batch = **next;
      const std::int64_t values = (number + batch.num_rows()) * batch.num_columns();
      ML_RETURN_IF_ERROR(check_unpacked(name, bytes->size(), sizeof(double) * values, limits));
      std::vector<Column> columns;
      columns.reserve(batch.num_columns());
      for (int at = 0; at < batch.num_columns(); ++at) {
        columns.emplace_back(batch.column(at), *batch.schema()->field(at));
      }
      std::vector<std::string_view> cells(columns.size());
      for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
        for (std::size_t at = 0; at < cells.size(); ++at) cells[at] = columns[at].at(row);
        if (!visit({.number = ++number, .cells = cells})) return ok();
      }
    }
    return ok();
  }
};

}  // namespace

Result<Table> open_arrow(const Source& source, const DataLimits& limits) {
  ML_ASSIGN_OR_RETURN(std::string bytes, source.read_all(limits.unpacked_bytes, "unpacked_bytes"));
  const Scan scan{
      .name = source.name, .bytes = arrow::Buffer::FromString(std::move(bytes)), .limits = limits};
  ML_ASSIGN_OR_RETURN(const Opened opened, scan.open());
  const arrow::Schema schema = *opened.batches->schema();
  return Table{.name = source.name,
               .format = concat(source.wrapping, opened.format),
               .header = schema.field_names(),
               .has_plain_numbers = std::ranges::any_of(
                   schema.fields(), [](const auto& field) { return is_floating(*field->type()); }),
               .zone = zone_of(schema),
               .scan = scan};
}

}  // namespace ml::data

#else

ml::Result<ml::data::Table> ml::data::open_arrow(const Source& source, const DataLimits&) {
  return fault(source.name, ": this build has no Arrow, which Parquet and Feather need; ",
               "run tools/setup and configure with -DML_ARROW=ON, or save the file as CSV");
}

#endif
