#include "console.hpp"

#include <cstdlib>
#include <iostream>
#include <utility>

#include <sys/ioctl.h>
#include <unistd.h>

#include <ml/base/status.hpp>

namespace ml::cli {
namespace {

constexpr int kRed = 31;
constexpr int kYellow = 33;
constexpr int kBarWidth = 12;
constexpr double kSecondsBetweenLines = 5;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Console::Console()
    : is_terminal_(isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"),
      has_colour_(is_terminal_ && environment("NO_COLOR").empty()) {}

void Console::note(std::string_view text) {
  end_bar();
  std::cerr << concat(text, "\n");
}

void Console::warning(std::string_view text) { note(concat(coloured("warning: ", kYellow), text)); }

void Console::error(std::string_view text) { note(concat(coloured("error: ", kRed), text)); }

RunObserver Console::observer(std::stop_token stop) {
  return {.on_note = [this](const std::string& text) { note(text); },
          .on_warning = [this](const std::string& text) { warning(text); },
          .on_progress = [this](const Progress& now) { progress(now); },
          .stop = std::move(stop)};
}

void Console::progress(const Progress& progress) {
  if (is_terminal_) {
    // Padding wipes the last line without an escape code, and a line that wrapped would pile up.
    std::string line = concat("[", progress_bar(progress, kBarWidth), "] ", describe(progress));
    line.resize(terminal_columns() - 1, ' ');
    std::cerr << '\r' + line;
    bar_is_open_ = true;
  } else if (progress.seconds >= next_line_s_ || progress.steps >= progress.planned_steps) {
    note(describe(progress));
    next_line_s_ = progress.seconds + kSecondsBetweenLines;
  }
}

void Console::end_bar() {
  if (bar_is_open_) std::cerr << '\n';
  bar_is_open_ = false;
}

std::string Console::coloured(std::string_view text, int colour) const {
  return has_colour_ ? concat("\x1b[", colour, "m", text, "\x1b[0m") : std::string(text);
}

}  // namespace ml::cli
