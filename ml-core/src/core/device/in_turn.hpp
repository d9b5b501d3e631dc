#pragma once

#include <cstdint>
#include <span>

#include <ml/core/device/graph.hpp>

namespace ml {

// Iteration::repeat() for a run that shares no launch.
inline void run_in_turn(std::span<const Step> steps, std::int64_t count, const Step& near_end) {
  for (; count > 0; --count) {
    for (const Step& step : steps) {
      if (count == 1 && &step == &steps.back() && near_end) near_end();
      step();
    }
  }
}

}  // namespace ml
