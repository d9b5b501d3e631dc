#include "infra/data/tables/json_tree.hpp"

#include <utility>

#include <nlohmann/json.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

using Kind = JsonNode::Kind;

class TreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  explicit TreeBuilder(int depth_limit) : depth_limit_(depth_limit) {}

  Result<JsonNode> result() && {
    ML_RETURN_IF_ERROR(failure_);
    return std::move(open_.front().children.front());
  }

  bool null() override { return add(""); }
  bool boolean(bool value) override { return add(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return add(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return add(std::to_string(value)); }
  bool number_float(double, const std::string& digits) override { return add(digits); }
  bool string(std::string& text) override { return add(std::string(trim(text))); }
  bool binary(binary_t&) override { return add(""); }
  bool start_object(std::size_t) override { return open(Kind::kObject); }
  bool start_array(std::size_t) override { return open(Kind::kArray); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& text) override {
    key_ = text;
    return true;
  }

  bool parse_error(std::size_t, const std::string& token,
                   const nlohmann::json::exception& cause) override {
    const std::string_view what = cause.what();
    const std::size_t place = std::min(what.find(" at line"), what.size());
    failure_ = fault("the JSON is damaged or cut short",
                     what.substr(place, what.find(':', place) - place), ", near ", excerpt(token));
    return false;
  }

 private:
  bool add(std::string text) {
    open_.back().children.push_back({.key = std::exchange(key_, {}), .text = std::move(text)});
    return true;
  }

  bool open(Kind kind) {
    if (std::ssize(open_) > depth_limit_) {
      failure_ = fault("the JSON's nesting is ", over_limit(depth_limit_, "json_depth"));
    }
    open_.push_back({.kind = kind, .key = std::exchange(key_, {})});
    return failure_.ok();
  }

  bool close() {
    JsonNode node = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(node));
    return true;
  }

  int depth_limit_;
  std::vector<JsonNode> open_{1};  // a holder for the root, then the containers not yet closed
  std::string key_;
  Status failure_;
};

// "" is as long as NaN with a space, so places in messages stay right.
void blank_out_nans(std::string& text) {
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      in_string = !in_string;
    } else if (!in_string && text[at] == 'N' && text.compare(at, 3, "NaN") == 0) {
      std::ranges::copy(std::string_view("\"\" "), text.data() + at);
      at += 2;
    }
  }
}

}  // namespace

Result<JsonNode> parse_json(std::string text, int depth_limit) {
  blank_out_nans(text);
  TreeBuilder builder(depth_limit);
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder).result();
}

}  // namespace ml::data
