#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include <ml/infra/monitoring/progress.hpp>
#include <ml/infra/training/observer.hpp>

namespace ml::cli {

// Standard error. On a terminal progress is a bar that redraws itself, elsewhere a plain line
// every few seconds.
class Console {
 public:
  Console();

  void note(std::string_view text);
  void warning(std::string_view text);
  void error(std::string_view text);

  // Shows here what a run has to say.
  RunObserver observer(std::stop_token stop);

  // Leaves the bar as it stands, so that other output starts on a line of its own.
  void end_bar();

 private:
  void progress(const Progress& progress);
  std::string coloured(std::string_view text, int colour) const;

  bool is_terminal_;
  bool has_colour_;
  bool bar_is_open_ = false;
  double next_line_s_ = 0;
};

}  // namespace ml::cli
