#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include <ml/infra/monitoring/progress.hpp>

namespace ml {

// What a run has to say while it goes. All are called on the caller's thread.
struct RunObserver {
  std::function<void(const std::string&)> on_note = [](const std::string&) {};
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};

  // Once it asks, the run saves its state and returns an error of the kind kStopped.
  std::stop_token stop;
};

}  // namespace ml
