#pragma once

#include <ml/infra/config/run_config.hpp>

#include "infra/runs/arena.hpp"
#include "infra/runs/bar_source.hpp"

namespace ml {

// A configuration that was fitted to its arena.
struct Opened : OpenArena {
  RunConfig config;

  bool forecasts() const { return series.inputs.defined(); }

  // Null where models do not trade.
  const TradingArena* trading() const { return dynamic_cast<const TradingArena*>(arena.get()); }
};

// What all trainings of a study share: the settings that each changes, and the data, which the
// first open() reads. After that one, and between changes of `settings`, threads may call at once.
struct Ground {
  const Catalog& catalog;
  Settings settings;
  BarSource source{/*keeps=*/true};

  Result<RunConfig> configured(const Settings& changes) const;
  Result<Opened> open(const Settings& changes, Device device);
};

}  // namespace ml
