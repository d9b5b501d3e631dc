#include <ml/infra/monitoring/progress.hpp>

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

namespace ml {
namespace {

double share_done(const Progress& progress) {
  if (progress.planned_steps <= 0) return 1;
  return std::clamp(
      static_cast<double>(progress.steps) / static_cast<double>(progress.planned_steps), 0.0, 1.0);
}

// Three digits and a suffix: 0.0333, 950, 12.3k, 4.00M.
std::string abbreviate(double count) {
  if (count < 999.5) return absl::StrFormat("%.3g", count);
  const char* suffix = "kMG";
  count /= 1000;
  for (; count >= 999.5 && *suffix != 'G'; ++suffix) count /= 1000;
  const int decimals = static_cast<int>(count < 9.995) + static_cast<int>(count < 99.95);
  return absl::StrFormat("%.*f%c", decimals, count, *suffix);
}

std::string duration(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 60) return absl::StrFormat("%ds", whole);
  if (whole < 3600) return absl::StrFormat("%dm%02ds", whole / 60, whole % 60);
  return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
}

}  // namespace

std::string describe(const Progress& progress) {
  const auto steps = static_cast<double>(progress.steps);
  const auto planned = static_cast<double>(progress.planned_steps);
  std::string text =
      absl::StrFormat("%3.0f%%  %s of %s steps", std::floor(100 * share_done(progress)),
                      abbreviate(steps), abbreviate(planned));
  if (steps > 0 && progress.seconds > 0) {
    const double rate = steps / progress.seconds;
    absl::StrAppendFormat(&text, "  %s steps/s  %s left", abbreviate(rate),
                          duration(std::max(planned - steps, 0.0) / rate));
  }
  if (progress.best_validation) {
    absl::StrAppendFormat(&text, "  best validation %+.4g", *progress.best_validation);
  }
  return text;
}

std::string progress_bar(const Progress& progress, int width) {
  std::string bar(static_cast<std::size_t>(share_done(progress) * width), '=');
  bar += '>';
  bar.resize(width, ' ');
  return bar;
}

}  // namespace ml
