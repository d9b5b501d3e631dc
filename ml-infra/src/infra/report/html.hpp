#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ml::report {

// A piece of a page. A string becomes one only by being escaped, so users' text stays text.
class Html {
 public:
  Html() = default;
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}

  // For markup that holds nothing of a user's.
  static Html raw(std::string markup);

  const std::string& str() const { return markup_; }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) {
    first += second;
    return first;
  }

 private:
  std::string markup_;
};

// tag("p class='note'", text). The opening is markup.
Html tag(std::string_view opening, const Html& content = {});

Html section(const char* title, const Html& content);
Html note(const std::string& text);
Html side_by_side(const Html& left, const Html& right);

using Row = std::vector<Html>;

// The first column names the row, and the others hold figures.
Html table(const Row& header, const std::vector<Row>& rows);

// A bar in a table's cell, between two shares of its width. `style` is a colour's class.
Html bar(double from, double to, std::string_view style);

// Figures for the page: three digits, thousands apart, a true minus, and a dash where undefined.
std::string number(std::optional<double> value);
std::string share(double value);
std::string ratio(std::optional<double> value);  // always with two decimals

// With so many digits, and a true minus.
std::string precise(double value, int digits);

// Rounded down, so that a miss never reads as the mark itself, and nothing as certain.
std::string confidence(std::optional<double> value);

// "+4.2%" for a log return of 0.0411, and "×120" from a tenfold gain on.
std::string growth(double log_return);

}  // namespace ml::report
