#pragma once

#include <functional>
#include <string>

#include <ml/infra/runs/progress.hpp>

namespace ml {

// What a run has to say while it goes. All are called on the caller's thread.
struct RunObserver {
  std::function<void(const std::string&)> on_note = [](const std::string&) {};
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};
};

}  // namespace ml
