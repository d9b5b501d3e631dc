// Parquet, Feather and Arrow streams as a table, where the build has Arrow.
#include "infra/data/cells/messages.hpp"
#include "infra/data/tables/table.hpp"

#if ML_ARROW

#include <arrow/io/file.h>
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

using File = std::shared_ptr<arrow::io::RandomAccessFile>;
using Batches = std::shared_ptr<arrow::RecordBatchReader>;

// What a reader of batches needs to outlive it comes first.
struct BatchReader {
  std::unique_ptr<parquet::arrow::FileReader> parquet;
  Batches batches;
  const char* format = "Feather";
  std::int64_t stated_bytes = 0;
};

arrow::Result<BatchReader> open_batches(const File& input, std::int64_t size) try {
  ARROW_ASSIGN_OR_RAISE(const auto head, input->ReadAt(0, std::min<std::int64_t>(size, 8)));
  const auto start = static_cast<std::string_view>(*head);
  BatchReader opened;
  if (start.starts_with("PAR1")) {
    opened.format = "Parquet";
    parquet::ReaderProperties properties(arrow::system_memory_pool());
    properties.set_page_checksum_verification(true);
    properties.enable_buffered_stream();
    parquet::ArrowReaderProperties batches;
    batches.set_pre_buffer(false);  // which would keep every row group
    batches.set_batch_size(4096);   // stays in the cache, and most scans stop early
    parquet::arrow::FileReaderBuilder builder;
    builder.properties(batches);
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
    ARROW_ASSIGN_OR_RAISE(const auto stream,
                          arrow::io::RandomAccessFile::GetStream(input, 0, size));
    ARROW_ASSIGN_OR_RAISE(opened.batches, arrow::ipc::RecordBatchStreamReader::Open(stream));
  }
  return opened;
} catch (const parquet::ParquetException& failure) {
  return arrow::Status::Invalid(failure.what());
}

struct ArrowFile {
  std::string name;
  std::int64_t size;
  std::function<arrow::Result<File>()> open_file;
  DataLimits limits;

  Status damaged(const arrow::Status& why) const {
    if (why.IsOutOfMemory()) return error(ErrorKind::kMemory, name, ": it does not fit in memory");
    return fault(name, ": the file is damaged or cut short (", excerpt(why.message()),
                 "); fetch it again");
  }

  Result<BatchReader> open() const {
    arrow::Result<BatchReader> opened =
        open_file().Map([this](const File& file) { return open_batches(file, size); });
    if (!opened.ok()) return damaged(opened.status());
    ML_RETURN_IF_ERROR(check_unpacked(name, size, opened->stated_bytes, limits));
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
      ML_RETURN_IF_ERROR(check_unpacked(name, size, sizeof(double) * values, limits));
      if (!visit(batch)) break;
    }
    return ok();
  }
};

// A file on the disk is read as it is needed. What is packed, or comes through a pipe, cannot be.
Result<ArrowFile> arrow_file_of(const Source& source, const DataLimits& limits) {
  if (source.is_plain_file) {
    return ArrowFile{source.name, source.size,
                     [path = source.path]() -> arrow::Result<File> {
                       return arrow::io::ReadableFile::Open(path, arrow::system_memory_pool());
                     },
                     limits};
  }
  ML_ASSIGN_OR_RETURN(std::string text, source.read_all(limits.unpacked_bytes, "unpacked_bytes"));
  const std::shared_ptr<arrow::Buffer> bytes = arrow::Buffer::FromString(std::move(text));
  return ArrowFile{
      source.name, bytes->size(),
      [bytes]() -> arrow::Result<File> { return std::make_shared<arrow::io::BufferReader>(bytes); },
      limits};
}

}  // namespace

Result<Table> open_arrow(const Source& source, const DataLimits& limits) {
  ML_ASSIGN_OR_RETURN(const ArrowFile scan, arrow_file_of(source, limits));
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
