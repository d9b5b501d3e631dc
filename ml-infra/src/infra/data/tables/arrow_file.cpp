// Parquet, Feather and Arrow streams as a table, where the build has Arrow.
#include "infra/data/cells/messages.hpp"
#include "infra/data/tables/table.hpp"

#if ML_ARROW

#include <arrow/io/memory.h>
#include <arrow/ipc/feather.h>
#include <arrow/ipc/reader.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>

#include "infra/data/bytes/unpack.hpp"
#include "infra/data/tables/arrow_table.hpp"

namespace ml::data {
namespace {

using Bytes = std::shared_ptr<arrow::Buffer>;
using Batches = std::shared_ptr<arrow::RecordBatchReader>;

// What a reader of batches needs to outlive it comes first.
struct BatchReader {
  std::unique_ptr<parquet::arrow::FileReader> parquet;
  Batches batches;
  const char* format = "Feather";
  std::int64_t stated_bytes = 0;
};

arrow::Result<BatchReader> open_batches(const Bytes& bytes) try {
  const auto input = std::make_shared<arrow::io::BufferReader>(bytes);
  const auto start = static_cast<std::string_view>(*bytes);
  BatchReader opened;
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

struct ArrowFile {
  std::string name;
  Bytes bytes;
  DataLimits limits;

  Status damaged(const arrow::Status& why) const {
    if (why.IsOutOfMemory()) return error(ErrorKind::kMemory, name, ": it does not fit in memory");
    return fault(name, ": the file is damaged or cut short (", excerpt(why.message()),
                 "); fetch it again");
  }

  Result<BatchReader> open() const {
    arrow::Result<BatchReader> opened = open_batches(bytes);
    if (!opened.ok()) return damaged(opened.status());
    ML_RETURN_IF_ERROR(check_unpacked(name, bytes->size(), opened->stated_bytes, limits));
    return std::move(opened).ValueUnsafe();
  }

  Status operator()(const BatchVisitor& visit) const {
    ML_ASSIGN_OR_RETURN(const BatchReader opened, open());
    std::int64_t values = 0;
    for (const auto& next : *opened.batches) {
      const arrow::Status sound = next.ok() ? (*next)->ValidateFull() : next.status();
      if (!sound.ok()) return damaged(sound);
      const arrow::RecordBatch& batch = **next;
      values += batch.num_rows() * batch.num_columns();
      ML_RETURN_IF_ERROR(check_unpacked(name, bytes->size(), sizeof(double) * values, limits));
      if (!visit(batch)) break;
    }
    return ok();
  }
};

}  // namespace

Result<Table> open_arrow(const Source& source, const DataLimits& limits) {
  ML_ASSIGN_OR_RETURN(std::string bytes, source.read_all(limits.unpacked_bytes, "unpacked_bytes"));
  const ArrowFile scan{
      .name = source.name, .bytes = arrow::Buffer::FromString(std::move(bytes)), .limits = limits};
  ML_ASSIGN_OR_RETURN(const BatchReader opened, scan.open());
  return arrow_table(source.name, concat(source.wrapping, opened.format), *opened.batches->schema(),
                     scan);
}

}  // namespace ml::data

#else

ml::Result<ml::data::Table> ml::data::open_arrow(const Source& source, const DataLimits&) {
  return fault(source.name, ": this build has no Arrow, which Parquet and Feather need; ",
               "run tools/setup and configure with -DML_ARROW=ON, or save the file as CSV");
}

#endif
