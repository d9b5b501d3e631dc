#pragma once

#include <string>
#include <string_view>

#include <ml/infra/monitoring/progress.hpp>

namespace ml::cli {

// Standard error. On a terminal progress is a bar that redraws itself, elsewhere a plain line
// every few seconds.
class Console {
 public:
  Console();

  void note(std::string_view text);
  void warning(std::string_view text);
  void error(std::string_view text);
  void progress(const Progress& progress);

  // Leaves the bar as it stands, so that other output starts on a line of its own.
  void end_bar();

 private:
  std::string painted(std::string_view text, int colour) const;

  bool is_terminal_;
  bool has_colour_;
  bool bar_is_open_ = false;
  double next_line_s_ = 0;
};

}  // namespace ml::cli
