#include "infra/data/tables/csv_body.hpp"

#include <memory>
#include <utility>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/names.hpp"
#include "infra/data/tables/csv_rows.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// Whole rows.
struct Block {
  std::shared_ptr<const CsvBody> body;
  std::string text;
  std::int64_t line = 0;

  Status operator()(const RowVisitor& visit) const {
    const std::string& name = body->source.name;
    Status other_header;
    ML_RETURN_IF_ERROR(
        scan_rows(text, name, line, body->separator, body->limits, [&](const Row& row) {
          if (std::ranges::any_of(row.cells, starts_with_digit)) return visit(row);
          if (std::ranges::all_of(row.cells, &std::string_view::empty) ||
              std::ranges::equal(row.cells, body->header)) {
            return true;
          }
          if (count_roles(row.cells) < 2) return visit(row);
          other_header = fault(name, ":", row.number,
                               ": this header differs from the first; give the file one header");
          return false;
        }));
    return other_header;
  }
};

// Up to the first end of a row past `bytes`. A row over the limit is left unfinished, for the scan
// to refuse.
Result<std::string_view> peek_rows(Stream& stream, std::size_t bytes, const CsvBody& body) {
  for (std::size_t ahead = 1024;; ahead *= 2) {
    ML_ASSIGN_OR_RETURN(const std::string_view text, stream.peek(bytes + ahead));
    const std::size_t end = next_row(text, bytes, body.separator);
    const bool is_last = text.size() < bytes + ahead;
    if (end != kNowhere || is_last || std::cmp_greater(ahead, body.limits.line_bytes + 2)) {
      return text.substr(0, end);
    }
  }
}

Status cut(const std::shared_ptr<const CsvBody>& body, std::size_t bytes,
           const BlockVisitor& visit) {
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, body->source.open());
  ML_ASSIGN_OR_RETURN(const std::string_view top, stream->peek(body->offset));
  stream->skip(std::min(body->offset, top.size()));
  for (std::int64_t line = body->line;;) {
    ML_ASSIGN_OR_RETURN(const std::string_view text, peek_rows(*stream, bytes, *body));
    if (text.empty() || !visit(Block{body, std::string(text), line})) return ok();
    line += count_line_breaks(text);
    stream->skip(text.size());
  }
}

}  // namespace

void set_rows(Table& table, CsvBody body) {
  table.cut = std::bind_front(cut, std::make_shared<const CsvBody>(std::move(body)));
  table.scan = [blocks = table.cut](const RowVisitor& visit) {
    constexpr std::size_t kBytes = 32U << 10U;  // most scans stop early
    Status status;
    bool goes_on = true;
    ML_RETURN_IF_ERROR(blocks(kBytes, [&](const RowScan& block) {
      status = block([&](const Row& row) { return goes_on = visit(row); });
      return goes_on && status.ok();
    }));
    return status;
  };
}

}  // namespace ml::data
