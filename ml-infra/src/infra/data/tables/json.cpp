// A JSON document, or one on each line, as a table.
#include <map>
#include <utility>

#include "infra/data/cells/messages.hpp"
#include "infra/data/tables/json_rows.hpp"
#include "infra/data/tables/table.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// Visits rows with their numbers, from the first, each time that it is called.
using NumberedVisitor = std::function<bool(std::int64_t, const std::vector<JsonCell>&)>;
using Walk = std::function<Status(const NumberedVisitor&)>;

// Whether the first line is a whole value, and another follows.
Result<bool> is_json_lines(const Source& source, const DataLimits& limits) {
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, source.open());
  for (bool is_first = true;;) {
    ML_ASSIGN_OR_RETURN(const std::string_view line, stream->peek_line(limits.line_bytes));
    if (line.empty()) return false;
    if (!trim(line).empty()) {
      if (!is_first) return true;
      if (!parse_json(std::string(trim(line)), limits.json_depth).ok()) return false;
      is_first = false;
    }
    stream->skip(line.size());
  }
}

Status walk_lines(const Source& source, const DataLimits& limits, const NumberedVisitor& visit) {
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, source.open());
  bool goes_on = true;
  for (std::int64_t number = 1; goes_on; ++number) {
    ML_ASSIGN_OR_RETURN(const std::string_view line, stream->peek_line(limits.line_bytes));
    if (line.empty()) break;
    stream->skip(line.size());
    const auto refuse = [&](const auto&... why) {
      return fault(source.name, ":", number, ": ", why...);
    };
    if (std::ssize(line) > limits.line_bytes + 2) {
      return refuse("the row's length in bytes is ", over_limit(limits.line_bytes, "line_bytes"));
    }
    if (trim(line).empty()) continue;
    const Result<JsonNode> node = parse_json(std::string(trim(line)), limits.json_depth);
    if (!node.ok()) return refuse(message_of(node.status()));
    const Status status =
        visit_json_rows(*node, [&](const auto& cells) { return goes_on = visit(number, cells); });
    if (!status.ok()) return refuse(message_of(status));
  }
  return ok();
}

Result<Walk> walk_of_document(const Source& source, const DataLimits& limits) {
  ML_ASSIGN_OR_RETURN(const std::string text, source.read_all(limits.json_bytes, "json_bytes"));
  Result<JsonNode> parsed = parse_json(std::string(trim(text)), limits.json_depth);
  if (!parsed.ok()) return with_context(parsed.status(), source.name);
  return [name = source.name, root = std::make_shared<const JsonNode>(*std::move(parsed))](
             const NumberedVisitor& visit) {
    std::int64_t number = 0;
    return with_context(
        visit_json_rows(*root, [&](const auto& cells) { return visit(++number, cells); }), name);
  };
}

// Gives each path a column. A path that one row repeats gets as many.
class ColumnsByPath {
 public:
  void add(const std::vector<JsonCell>& cells) {
    std::map<std::string_view, std::size_t> seen;
    for (const JsonCell& cell : cells) {
      std::vector<std::size_t>& columns = columns_[cell.path];
      if (++seen[cell.path] <= columns.size()) continue;
      columns.push_back(paths_.size());
      paths_.push_back(cell.path);
    }
  }

  std::size_t size() const { return paths_.size(); }

  // A path's last part, where that is enough to tell it from the others.
  std::vector<std::string> names() const {
    const auto last_part = [](const std::string& path) { return path.substr(path.rfind('.') + 1); };
    std::map<std::string, int> uses;
    for (const std::string& path : paths_) ++uses[last_part(path)];
    std::vector<std::string> names = paths_;
    for (std::string& name : names) {
      const std::string part = last_part(name);
      if (uses[part] == 1 && !part.empty() && part[0] != ' ' && !name.starts_with('(')) name = part;
    }
    return names;
  }

  void arrange(const std::vector<JsonCell>& cells, std::vector<std::string_view>& row) const {
    row.assign(paths_.size(), {});
    for (const JsonCell& cell : cells) {
      const auto found = columns_.find(cell.path);
      if (found == columns_.end()) continue;
      const auto free = std::ranges::find_if(
          found->second, [&](std::size_t column) { return row[column].data() == nullptr; });
      if (free != found->second.end()) row[*free] = cell.text;
    }
  }

 private:
  std::vector<std::string> paths_;
  std::map<std::string, std::vector<std::size_t>> columns_;
};

}  // namespace

Result<Table> open_json(const Source& source, const DataLimits& limits) {
  ML_ASSIGN_OR_RETURN(const bool has_lines, is_json_lines(source, limits));
  Walk walk = [=](const NumberedVisitor& visit) { return walk_lines(source, limits, visit); };
  if (!has_lines) {
    ML_ASSIGN_OR_RETURN(walk, walk_of_document(source, limits));
  }

  constexpr int kNamingRows = 1000;
  ColumnsByPath paths;
  int rows = 0;
  ML_RETURN_IF_ERROR(walk([&](std::int64_t, const std::vector<JsonCell>& cells) {
    paths.add(cells);
    return ++rows < kNamingRows && std::cmp_less_equal(paths.size(), limits.columns);
  }));
  if (paths.size() == 0) return not_bars(source.name, ": the JSON holds no rows of prices");

  Table table{.name = source.name,
              .format = concat(source.wrapping, has_lines ? "JSON lines" : "JSON"),
              .header = paths.names(),
              .has_lines = has_lines};
  table.has_names = table.header.front() != "1";
  table.scan = [walk, paths](const RowVisitor& visit) {
    std::vector<std::string_view> row;
    return walk([&](std::int64_t number, const std::vector<JsonCell>& cells) {
      paths.arrange(cells, row);
      return visit({.number = number, .cells = row});
    });
  };
  return table;
}

}  // namespace ml::data
