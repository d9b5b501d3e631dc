#include "infra/data/tables/table.hpp"

#include <array>
#include <utility>

#include "infra/data/bytes/unpack.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

using Signature = std::pair<std::string_view, std::string_view>;

constexpr std::size_t kHeadBytes = 4096;

// These may well hold bars, so they are not skipped in a folder.
constexpr auto kUnreadFormats = std::to_array<Signature>({
    {"\x1F\x8B", "compressed twice; unpack it first"},
    {"\x28\xB5\x2F\xFD", "compressed twice; unpack it first"},
    {"PK\x03\x04", "an archive inside another; unpack it first"},
    {"\xFD\x37zXZ", "compressed with xz; unpack it first"},
    {"BZh9", "compressed with bzip2; unpack it first"},
    {"7z\xBC\xAF", "a 7z archive; unpack it first"},
    {"Rar!", "a RAR archive; unpack it first"},
    {"\xD0\xCF\x11\xE0", "an old or locked Excel workbook; save it as xlsx or CSV"},
    {"\x89HDF", "HDF5; save it as Parquet or CSV"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull"},
});

bool is_json(std::string_view text) {
  if (text.starts_with('{')) return true;
  if (!take_prefix(text, "[")) return false;
  text = trim(text);
  return starts_with_digit(text) || text.find_first_of("[{\"]") == 0;
}

Result<Table> open_text(const Source& bytes, const DataOptions& options, RowsOf rows) {
  const DataLimits& limits = options.limits;
  ML_ASSIGN_OR_RETURN(const Source source, as_utf8(bytes, options.encoding));
  ML_ASSIGN_OR_RETURN(const std::string head, source.head(kHeadBytes));
  const std::string_view text = trim(head);
  if (text.empty() && head.size() < kHeadBytes) return not_bars(source.name, ": the file is empty");
  if (text.find('\0') != kNowhere) {
    return not_bars(source.name, ": the file is binary, in no format that is read; save it as CSV");
  }
  if (text.starts_with("<!") || text.starts_with("<html")) {
    return not_bars(source.name, ": the file is a web page; download the data again");
  }
  return is_json(text) ? open_json(source, limits) : open_csv(source, limits, rows);
}

Result<Table> open_by_content(const Source& source, const DataOptions& options, RowsOf rows) {
  if (source.is_sheet) return open_csv(source, options.limits, rows);
  ML_ASSIGN_OR_RETURN(const std::string head, source.head(kHeadBytes));
  if (head.starts_with("DBN") && head[3] < '\t') return open_dbn(source, options.symbol);
  for (const char* magic : {"PAR1", "ARROW1", "FEA1", "\xFF\xFF\xFF\xFF"}) {
    if (head.starts_with(magic)) return open_arrow(source, options.limits);
  }
  for (const auto& [start, what] : kUnreadFormats) {
    if (head.starts_with(start)) return fault(source.name, ": the file is ", what);
  }
  constexpr std::size_t kTarMagicAt = 257;
  if (head.find("ustar") == kTarMagicAt && head.find('\0') < kTarMagicAt) {
    return fault(source.name, ": the file is a tar archive; unpack it, and give the folder");
  }
  return open_text(source, options, rows);
}

}  // namespace

Result<Table> open_table(const Source& source, const DataOptions& options, RowsOf rows) {
  ML_ASSIGN_OR_RETURN(Table table, open_by_content(source, options, rows));
  if (std::cmp_greater(table.header.size(), options.limits.columns)) {
    return fault(source.name, ": the number of columns is ",
                 over_limit(options.limits.columns, "columns"));
  }
  ML_RETURN_IF_ERROR(add_partition_columns(source.path, table));
  return table;
}

}  // namespace ml::data
