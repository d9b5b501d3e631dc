#include "infra/data/tables/json_rows.hpp"

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/names.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/text/strings.hpp"

// NOLINTBEGIN(misc-no-recursion): parse_json() limits the depth
namespace ml::data {
namespace {

using JsonCells = std::vector<JsonCell>;

bool holds_only_values(const JsonNode& node) {
  return !node.children.empty() && std::ranges::all_of(node.children, &JsonNode::is_value);
}

const JsonNode* list_named(const JsonNode* parent, std::initializer_list<std::string_view> keys) {
  if (parent == nullptr) return nullptr;
  const auto found = std::ranges::find_if(parent->children, [&](const JsonNode& child) {
    return child.is_array() && holds_only_values(child) && std::ranges::count(keys, child.key) > 0;
  });
  return found == parent->children.end() ? nullptr : &*found;
}

void add_cells(const JsonNode& row, const std::string& prefix, JsonCells& cells) {
  for (const JsonNode& child : row.children) {
    if (child.is_value()) {
      cells.push_back(
          {row.is_array() ? std::to_string(cells.size() + 1) : prefix + child.key, child.text});
    } else if (child.is_object()) {
      add_cells(child, prefix + child.key + '.', cells);
    }
  }
}

// An object that has a close and no list of rows, or a list of values that has a time.
bool is_row(const JsonNode& node) {
  if (node.is_array()) {
    return holds_only_values(node) &&
           std::ranges::any_of(node.children, looks_like_time, &JsonNode::text);
  }
  const auto is_list_of_rows = [](const JsonNode& child) {
    return child.is_array() && !child.children.empty() && is_row(child.children.back());
  };
  if (std::ranges::any_of(node.children, is_list_of_rows)) return false;
  JsonCells cells;
  add_cells(node, "", cells);
  return std::ranges::any_of(cells, [](const JsonCell& cell) {
    return rank_of(plain_name(cell.path.substr(cell.path.rfind('.') + 1)), Role::kClose) ||
           rank_of(plain_name(cell.path), Role::kClose);
  });
}

bool is_keyed_by_row(const JsonNode& node) {
  return node.is_object() && !node.children.empty() && starts_with_digit(node.children[0].key) &&
         (is_digits(node.children[0].key) || looks_like_time(node.children[0].key));
}

class RowFinder {
 public:
  explicit RowFinder(const JsonNode& root) : root_(&root) { search(root, nullptr, ""); }

  Status visit(const JsonRowVisitor& visit) const {
    if (!lists_.empty()) {
      std::ranges::all_of(lists_, [&](const List& list) { return visit_list(list, visit); });
      return ok();
    }
    const auto is_close = [](const JsonNode* column) {
      return rank_of(split_name(column->key).plain, Role::kClose).has_value();
    };
    if (const auto close = std::ranges::find_if(columns_, is_close); close != columns_.end()) {
      return visit_columns(**close, visit);
    }
    if (root_->is_array() && !root_->children.empty() && root_->children[0].is_object()) {
      visit_list({.rows = root_}, visit);  // a plain table's records
      return ok();
    }
    JsonCells cells;
    add_cells(*root_, "", cells);
    if (!cells.empty()) visit(cells);
    return ok();
  }

 private:
  struct List {
    const JsonNode* rows;
    const JsonNode* names;  // this and the next may be null
    const JsonNode* index;
    std::string_view symbol;
  };

  void search(const JsonNode& node, const JsonNode* parent, std::string_view symbol) {
    if (node.children.empty()) return;
    const bool has_rows = node.is_array() || is_keyed_by_row(node);
    if (has_rows && holds_only_values(node)) {
      columns_.push_back(&node);
      return;
    }
    if (has_rows) {
      const JsonNode* names = list_named(parent, {"columns", "column_names", "fields"});
      const JsonNode& last = node.children.back();
      if (is_row(last) || is_row(node.children[0]) || (names != nullptr && last.is_array())) {
        lists_.push_back({&node, names, list_named(parent, {"index"}), symbol});
        return;
      }
    }
    for (const JsonNode& child : node.children) {
      if (child.is_value() && (child.key == "symbol" || child.key == "ticker")) symbol = child.text;
    }
    for (const JsonNode& child : node.children) search(child, &node, symbol);
  }

  bool visit_list(const List& list, const JsonRowVisitor& visit) const {
    const std::vector<JsonNode>& rows = list.rows->children;
    const bool names_first = rows[0].is_array() && holds_only_values(rows[0]) &&
                             std::ranges::none_of(rows[0].children, has_digit, &JsonNode::text);
    const JsonNode* names = names_first ? rows.data() : list.names;
    const bool has_index = list.index != nullptr && list.index->children.size() == rows.size();
    const std::string_view symbol =
        list.symbol.empty() && lists_.size() > 1 ? list.rows->key : list.symbol;
    JsonCells cells;
    for (std::size_t at = names_first ? 1 : 0; at < rows.size(); ++at) {
      cells.clear();
      add_cells(rows[at], "", cells);
      if (names != nullptr && rows[at].is_array() && names->children.size() == cells.size()) {
        for (std::size_t i = 0; i < cells.size(); ++i) cells[i].path = names->children[i].text;
      }
      if (list.rows->is_object()) cells.push_back({"index", rows[at].key});
      if (has_index) cells.push_back({"index", list.index->children[at].text});
      if (!symbol.empty() && std::ranges::count(cells, "symbol", &JsonCell::path) == 0) {
        cells.push_back({"symbol", symbol});
      }
      if (!visit(cells)) return false;
    }
    return true;
  }

  Status visit_columns(const JsonNode& close, const JsonRowVisitor& visit) const {
    std::vector<const JsonNode*> columns;
    for (const JsonNode* column : columns_) {
      const std::string_view key = column->key;
      if (std::ranges::equal(column->children, close.children, {}, &JsonNode::key,
                             &JsonNode::key)) {
        columns.push_back(column);
      } else if (count_roles({&key, 1}) > 0) {
        return fault(excerpt(key), " and ", excerpt(close.key), " do not have the same rows");
      }
    }
    JsonCells cells;
    for (std::size_t at = 0; at < close.children.size(); ++at) {
      cells.clear();
      if (close.is_object()) cells.push_back({"index", close.children[at].key});
      for (const JsonNode* column : columns)
        cells.push_back({column->key, column->children[at].text});
      if (!visit(cells)) break;
    }
    return ok();
  }

  const JsonNode* root_;
  std::vector<List> lists_;
  std::vector<const JsonNode*> columns_;
};

}  // namespace

Status visit_json_rows(const JsonNode& root, const JsonRowVisitor& visit) {
  return RowFinder(root).visit(visit);
}

}  // namespace ml::data
// NOLINTEND(misc-no-recursion)
