// An xlsx workbook as CSV, a sheet at a time.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include "infra/data/bytes/unpack.hpp"
#include "infra/data/bytes/xml.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/names.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// A sheet has no more.
constexpr std::size_t kMaxRows = 1U << 20U;
constexpr std::size_t kMaxColumns = 1U << 14U;

template <class Number>
Number number_in(std::string_view text) {
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// A date is a number whose format has a letter for a part of one, outside literals and brackets.
bool shows_time(std::string_view format) {
  for (std::size_t at = 0; at < format.size(); ++at) {
    const char letter = absl::ascii_tolower(format[at]);
    if (std::string_view("ydhms").find(letter) != kNowhere) return true;
    if (letter == '"' || letter == '[')
      at = std::min(format.find(letter == '"' ? '"' : ']', at + 1), format.size());
    if (letter == '\\' || letter == '_' || letter == '*') ++at;
  }
  return false;
}

// The second and the last range are those of East Asian languages.
bool is_built_in_time_format(int id) {
  return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 45 && id <= 47) ||
         (id >= 50 && id <= 58);
}

// The text of a string is in one <t> or in several runs, beside which may stand how it is spoken.
class RichText {
 public:
  void start(std::string_view tag) { is_phonetic_ = is_phonetic_ || tag == "rPh"; }
  void end(std::string_view tag, std::string_view text) {
    if ((tag == "t" || tag == "v") && !is_phonetic_) text_ += text;
    is_phonetic_ = is_phonetic_ && tag != "rPh";
  }
  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string text_;
  bool is_phonetic_ = false;
};

// What the cells of all sheets refer to.
struct SharedParts {
  std::vector<std::string> strings;
  std::vector<bool> style_shows_time;
  absl::CivilSecond day_zero{1899, 12, 30};

  Status read_strings(const Source& part) {
    RichText rich;
    return parse_xml(part, {[&](const XmlTag& tag) { rich.start(tag.name); },
                            [&](std::string_view tag, std::string_view text) {
                              rich.end(tag, text);
                              if (tag == "si") strings.push_back(rich.take());
                              return ok();
                            }});
  }

  Status read_styles(const Source& part) {
    std::map<int, bool> own_formats;
    bool is_of_cells = false;
    return parse_xml(part, {[&](const XmlTag& tag) {
                       const int id = number_in<int>(tag["numFmtId"]);
                       if (tag.name == "numFmt") own_formats[id] = shows_time(tag["formatCode"]);
                       if (tag.name.ends_with("Xfs")) is_of_cells = tag.name == "cellXfs";
                       if (tag.name != "xf" || !is_of_cells) return;
                       style_shows_time.push_back(own_formats.contains(id)
                                                      ? own_formats[id]
                                                      : is_built_in_time_format(id));
                     }});
  }

  // To the millisecond, which is as far as a spreadsheet keeps a time.
  std::string time_text(double days) const {
    const absl::TimeZone utc = absl::UTCTimeZone();
    const absl::Time time =
        absl::FromCivil(day_zero, utc) + absl::Milliseconds(std::round(days * 86'400'000));
    return absl::FormatTime(days < 1 ? "%H:%M:%E*S" : "%Y-%m-%d %H:%M:%E*S", time, utc);
  }
};

class SheetText {
 public:
  explicit SheetText(const SharedParts& shared) : shared_(&shared) {}

  Result<Source> read(const Source& part, const std::string& name, const DataLimits& limits) && {
    ML_RETURN_IF_ERROR(parse_xml(part, {[&](const XmlTag& tag) { start(tag); },
                                        [&](std::string_view tag, std::string_view text) {
                                          rich_.end(tag, text);
                                          if (tag != "c") return ok();
                                          add_cell(rich_.take());
                                          return check_unpacked(name, part.size, size_, limits);
                                        }}));
    // Cells that are empty at the end of a row are not in the file.
    ML_RETURN_IF_ERROR(check_unpacked(name, part.size, size_ + (width_ * rows_.size()), limits));
    std::string csv;
    for (const auto& [text, cells] : rows_) {
      csv.append(text).append(cells == 0 ? 0 : width_ - cells, ',').append("\n");
    }
    Source sheet = memory_source(name, std::move(csv));
    sheet.is_sheet = true;
    sheet.has_plain_numbers = has_fractions_;
    return sheet;
  }

 private:
  void start(const XmlTag& tag) {
    rich_.start(tag.name);
    if (tag.name == "row") {
      rows_.resize(
          std::max(rows_.size() + 1, std::min(number_in<std::size_t>(tag["r"]), kMaxRows)));
      column_ = 0;
    }
    if (tag.name != "c") return;
    std::size_t named = 0;  // from 1
    for (const char letter : tag["r"].substr(0, 3)) {
      if (absl::ascii_isupper(letter)) named = (26 * named) + letter - 'A' + 1;
    }
    column_ = std::max(column_ + 1, std::min(named, kMaxColumns));
    type_ = tag["t"];
    const auto style = number_in<std::size_t>(tag["s"]);
    is_time_ = style < shared_->style_shows_time.size() && shared_->style_shows_time[style];
  }

  void add_cell(std::string value) {
    if (value.empty() || rows_.empty()) return;
    const bool is_number = type_.empty() || type_ == "n";
    if (const auto at = number_in<std::size_t>(value);
        type_ == "s" && at < shared_->strings.size()) {
      value = shared_->strings[at];
    } else if (is_number && is_time_) {
      value = shared_->time_text(number_in<double>(value));
    } else if (is_number) {
      has_fractions_ = has_fractions_ || value.find('.') != kNowhere;
    }
    auto& [text, cells] = rows_.back();
    const std::size_t commas = column_ - std::max<std::size_t>(cells, 1);
    if (!is_number) {
      value =
          concat('"', absl::StrReplaceAll(value, {{"\"", "\"\""}, {"\n", " "}, {"\r", " "}}), '"');
    }
    text.append(commas, ',').append(value);
    size_ += commas + value.size();
    cells = column_;
    width_ = std::max(width_, column_);
  }

  const SharedParts* shared_;
  std::vector<std::pair<std::string, std::size_t>> rows_;  // the text, and how many cells it has
  std::size_t width_ = 0;
  std::size_t size_ = 0;
  bool has_fractions_ = false;

  // Of the cell that is being read.
  RichText rich_;
  std::size_t column_ = 0;
  std::string type_;
  bool is_time_ = false;
};

struct Part {
  const Source* source = nullptr;
  std::string type;  // the end of its relationship's
};

// By the ids with which the workbook refers to them.
Result<std::map<std::string, Part>> related_parts(std::span<const Source> parts,
                                                  const Source& list) {
  std::map<std::string, Part> related;
  ML_RETURN_IF_ERROR(parse_xml(
      list, {[&](const XmlTag& tag) {
        std::string_view target = tag["Target"];
        const std::string path = concat(take_prefix(target, "/") ? "" : "xl/", target);
        const std::string_view type = tag["Type"];
        if (const auto part = std::ranges::find(parts, path, &Source::path); part != parts.end()) {
          related[std::string(tag["Id"])] = {&*part, std::string(type.substr(type.rfind('/') + 1))};
        }
      }}));
  return related;
}

}  // namespace

Result<std::vector<Source>> sheets_of(const std::string& name, std::span<const Source> parts,
                                      const DataOptions& options) {
  const auto book = std::ranges::find(parts, "xl/workbook.xml", &Source::path);
  const auto list = std::ranges::find(parts, "xl/_rels/workbook.xml.rels", &Source::path);
  if (book == parts.end() || list == parts.end()) {
    return fault(name, ": the file is no xlsx workbook; save it as one, or as CSV");
  }
  ML_ASSIGN_OR_RETURN(auto related, related_parts(parts, *list));
  SharedParts shared;
  for (const auto& [id, part] : related) {
    if (part.type == "sharedStrings") ML_RETURN_IF_ERROR(shared.read_strings(*part.source));
    if (part.type == "styles") ML_RETURN_IF_ERROR(shared.read_styles(*part.source));
  }

  std::vector<std::string> titles;
  std::map<const Source*, std::string> chosen;
  ML_RETURN_IF_ERROR(parse_xml(*book, {[&](const XmlTag& tag) {
    if (tag["date1904"] == "1" || tag["date1904"] == "true")
      shared.day_zero = absl::CivilSecond(1904);
    if (tag.name != "sheet") return;
    const std::string& title = titles.emplace_back(tag["name"]);
    const Part& part = related[std::string(tag["id"])];
    const bool is_visible = tag["state"].empty() || tag["state"] == "visible";
    if (part.type == "worksheet" && (options.sheet.empty() ? is_visible : title == options.sheet)) {
      chosen[part.source] = title;
    }
  }}));
  if (chosen.empty())
    return fault(name, ": set data.sheet to one of the sheets ", excerpts(titles));

  std::vector<Source> sheets;
  for (const auto& [part, title] : chosen) {
    ML_ASSIGN_OR_RETURN(
        sheets.emplace_back(),
        SheetText(shared).read(*part,
                               chosen.size() == 1 ? name : concat(name, "(", excerpt(title), ")"),
                               options.limits));
    // Sheets for years or months are one series, and others are taken for symbols, as partitions
    // are.
    const bool is_period =
        has_digit(title) ||
        (title.size() > 2 && !absl::ascii_isupper(title[1]) && month_named(title) > 0);
    if (chosen.size() > 1 && !is_period) sheets.back().path = concat("name=", title, "/sheet");
  }
  return sheets;
}

}  // namespace ml::data
