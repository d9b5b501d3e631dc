#pragma once

#include <optional>

#include <ml/base/market/data/detail/folds.hpp>
#include <ml/base/options.hpp>
#include <ml/infra/config/settings.hpp>

namespace ml {

// declare() describes each field.
struct TuneOptions {
  int trials = 100;
  int particles = 16;
  bool default_space = true;
  std::optional<double> prune_below = 0.25;
  double prune_after = 0.3;
};

struct WalkForwardOptions {
  int folds = 5;
  int seeds = 1;
  FoldWindow window = FoldWindow::kExpanding;
  bool final = false;
};

struct StudyOptions {
  std::optional<int> workers;
  TuneOptions tune;
  WalkForwardOptions walkforward;
};

void declare(OptionSet& set, StudyOptions& options);

inline constexpr std::string_view kSpaceSection = "space.";

// The settings of a study, by whom they are for.
struct StudySettings {
  StudyOptions options;
  Settings space;  // without kSpaceSection in front
  Settings run;    // for configure()

  static Result<StudySettings> from(const Settings& settings);
};

}  // namespace ml
