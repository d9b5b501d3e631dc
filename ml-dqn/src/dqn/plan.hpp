#pragma once

#include <cstdint>

#include <ml/core/device/execution.hpp>
#include <ml/core/models/catalog.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/dqn/options.hpp>
#include <ml/dqn/replay/replay.hpp>

#include "dqn/learner/q_network.hpp"

namespace ml::dqn {

struct Sizes {
  int batch = 0;  // rows of an update
  int accumulation = 1;
  int updates = 0;
  std::int64_t replay_capacity = 0;

  int part_rows() const { return ceil_div(batch, accumulation); }
};

// The options' own sizes, and where they have none those that suit this many environments.
Sizes sizes_for(const Options& options, int environments);

// The options with their head chosen, if each is allowed and no two clash.
Result<Options> resolve_options(Options options, const EnvSpec& spec);

// The options with everything settled that depends on the environments or on the run's length.
struct Plan {
  static Result<Plan> create(const EnvSpec& spec, const Options& asked, const Execution& execution);

  Options options;
  EnvSpec spec;  // as the learner sees it
  Sizes sizes;
  std::uint64_t seed;
  std::int64_t iterations;         // planned; 0 where that is unknown
  std::int64_t warmup_iterations;  // that only collect

  int batches() const { return sizes.updates * sizes.accumulation; }
  Schedule epsilon() const;
  float huber_delta() const;
  QShape shape() const;
  ReplayOptions replay() const;
  AdamOptions adam(Precision precision) const;
};

// Sizes range around those that were fitted to the task. Every point runs on the fused path.
SearchSpace search_space(Domain domain, const Options& fitted, const EnvSpec& spec,
                         std::int64_t steps);

}  // namespace ml::dqn
