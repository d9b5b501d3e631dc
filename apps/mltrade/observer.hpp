#pragma once

#include <stop_token>
#include <string>
#include <utility>

#include <ml/infra/training/observer.hpp>

#include "console.hpp"

namespace ml::cli {

inline RunObserver observer_of(Console& console, std::stop_token stop) {
  return {.on_note = [&](const std::string& text) { console.note(text); },
          .on_warning = [&](const std::string& text) { console.warning(text); },
          .on_progress = [&](const Progress& progress) { console.progress(progress); },
          .stop = std::move(stop)};
}

}  // namespace ml::cli
