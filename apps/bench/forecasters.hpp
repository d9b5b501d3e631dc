#pragma once

#include <map>
#include <string>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/device/execution.hpp>

namespace ml::bench {

// "delta-step", "mamba2-step", and "forecast-NAME" for each forecaster.
std::vector<std::string> forecaster_workloads();

struct ForecasterTimes {
  ExecutionChoice choice;
  std::map<std::string, double> figures;
};

// `settings` are "key=value".
Result<ForecasterTimes> time_forecaster(const std::string& workload, Device device,
                                        const Execution& execution, double seconds,
                                        const std::vector<std::string>& settings);

}  // namespace ml::bench
