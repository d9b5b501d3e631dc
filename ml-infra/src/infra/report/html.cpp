#include "infra/report/html.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <ml/base/detail/figures.hpp>

#include "infra/text/json.hpp"

namespace ml::report {

Html::Html(const std::string& text) {
  const auto valid =
      Json::parse(dump(text)).get<std::string>();  // as UTF-8, which a path may not be
  markup_ = absl::StrReplaceAll(
      valid, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
  std::ranges::replace_if(markup_, [](unsigned char letter) { return letter < ' '; }, ' ');
}

Html Html::raw(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

Html tag(std::string_view opening, const Html& content) {
  return Html::raw(
      concat("<", opening, ">", content.str(), "</", opening.substr(0, opening.find(' ')), ">"));
}

Html section(const char* title, const Html& content) {
  return tag("section", tag("h2", title) + content) + Html::raw("\n");
}

Html note(const std::string& text) { return tag("p class='note'", text); }

Html side_by_side(const Html& left, const Html& right) {
  return tag("div class='pair'", tag("div", left) + tag("div", right));
}

Html table(const Row& header, const std::vector<Row>& rows) {
  Html head;
  for (const Html& cell : header) head += tag("th", cell);
  Html body;
  for (const Row& row : rows) {
    Html cells;
    for (const Html& cell : row) cells += tag("td", cell);
    body += tag("tr", cells);
  }
  if (!header.empty()) head = tag("thead", tag("tr", head));
  return tag("div class='scroll'", tag("table", head + tag("tbody", body)));
}

Html bar(double from, double to, std::string_view style) {
  if (from == to) return tag("span class='bar'");
  return tag(
      "span class='bar'",
      tag(absl::StrFormat("i class='%s' style='left:%.1f%%;width:%.1f%%'", std::string(style),
                          100 * std::min(from, to), 100 * std::abs(to - from))));
}

std::string number(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return "–";
  std::string digits = figure(std::abs(*value), 3);
  if (digits.find_first_of(".e") == std::string::npos) {
    for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  }
  return (*value < 0 ? "−" : "") + digits;
}

std::string share(double value) { return number(100 * value) + '%'; }

std::string ratio(std::optional<double> value) {
  if (!value || !std::isfinite(*value) || std::abs(*value) >= 1000) return number(value);
  return absl::StrFormat("%s%.2f", *value <= -0.005 ? "−" : "", std::abs(*value));
}

std::string precise(double value, int digits) {
  return absl::StrReplaceAll(figure(value, digits), {{"-", "−"}});
}

std::string confidence(std::optional<double> value) {
  if (!value) return number(value);
  return *value > 0.999 ? "> 0.999" : number(std::floor(1000 * *value) / 1000);
}

std::string growth(double log_return) {
  if (log_return >= std::numbers::ln10 - 1e-9) return "×" + number(std::exp(log_return));
  return (log_return > 0 ? "+" : "") + share(std::expm1(log_return));
}

}  // namespace ml::report
