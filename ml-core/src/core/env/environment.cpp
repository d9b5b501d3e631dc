#include <ml/core/env/environment.hpp>

#include <numeric>
#include <utility>

#include <ATen/ATen.h>

namespace ml {

int EnvSpec::actions() const { return std::accumulate(branches.begin(), branches.end(), 0); }

Environment::Environment(EnvSpec spec, Device device) : spec_(std::move(spec)) {
  const auto floats = at::device(device).dtype(at::kFloat);
  const auto flags = at::device(device).dtype(at::kByte);
  const std::int64_t count = spec_.count;
  buffers_ = {
      .observation = at::zeros({count, spec_.observation_size}, floats),
      .mask = at::ones({count, spec_.actions()}, flags),
      .regime = at::zeros({count}, flags),
      .action = at::zeros({count, std::ssize(spec_.branches)}, floats.dtype(at::kInt)),
      .reward = at::zeros({count}, floats),
      .terminated = at::zeros({count}, flags),
      .truncated = at::zeros({count}, flags),
      .final_observation = at::zeros({count, spec_.observation_size}, floats),
      .final_mask = at::ones({count, spec_.actions()}, flags),
  };
}

}  // namespace ml
