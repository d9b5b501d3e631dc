#pragma once

#include <cstdint>
#include <vector>

#include <ml/supervised/options.hpp>

#include "supervised/network/network.hpp"

namespace ml::supervised {

// Options with nothing left open, and what follows from them.
struct Plan {
  Options options;
  SeriesColumns columns;
  ForecastShape shape;
  bool is_recurrent = false;
  int burn_in = 0;
  int batch = 0;
  int parts = 1;                 // of a batch
  std::vector<int> zero_inputs;  // on bars: the columns that are zero in all training rows, rising

  // The forecasts of a window that are learned from: its last, or all after the burn-in.
  int origins() const { return is_recurrent ? shape.lookback - burn_in : 1; }
  // As in Forecaster. A table's validation span is short, and stays on the CPU.
  int windows_on_gpu() const {
    return is_recurrent || shape.forecasts_inputs ? 0 : 4 * batch / parts;
  }
  std::int64_t windows_in(std::int64_t rows) const {
    return rows - shape.lookback - shape.horizon + 1;
  }
};

// For a series of `rows` rows. An option that would have no effect is a configuration error.
Result<Plan> make_plan(Options options, SeriesColumns columns, std::int64_t rows,
                       std::vector<int> zero_inputs = {});

// Each has tensors of its own.
Result<Blueprint> blueprint_of(const Plan& plan);

// For each label: [..., outputs] and [...] give [...].
at::Tensor loss_of(const Options& options, const at::Tensor& forecasts, const at::Tensor& labels);

// What load_forecaster() reads: the network's tensors by name, and the plan as metadata.
Checkpoint checkpoint_of(const Plan& plan, const Network& network, std::int64_t steps);

// One of each, with its default sizes.
std::vector<Architecture> architectures();

}  // namespace ml::supervised
