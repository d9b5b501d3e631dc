#include <ml/core/statistics/modes.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/base/random.hpp>
#include <ml/core/device/memory.hpp>

#include "bench.hpp"

namespace ml::bench {
namespace {

at::Tensor draw_samples(int batch, int width, Random random) {
  const at::Tensor samples = at::empty({batch, width}, at::kFloat);
  auto* value = samples.data_ptr<float>();
  for (int row = 0; row < batch; ++row) {
    const float shift = row % 2 == 0 ? 2 : 0;
    for (int i = 0; i < width; ++i) {
      *value++ = random.normal(row, i) + (random.fork(0).uniform(row, i) < 0.5F ? -shift : shift);
    }
  }
  return samples;
}

}  // namespace

Result<Json> time_modes(const Arguments& arguments, Device device) {
  int batch = 16;
  int width = 50'000;
  ModeOptions options;
  OptionSet keys;
  keys.add("modes.samples", batch, "").between(1, 100'000);
  keys.add("modes.values", width, "").between(1, 100'000'000);
  keys.add("modes.modes", options.modes, "");
  keys.add("modes.central", options.central, "");
  ML_RETURN_IF_ERROR(apply_all(arguments.settings, keys));
  ML_RETURN_IF_ERROR(check_memory(at::kCPU, std::int64_t{32} * batch * width, "the batch",
                                  "modes.samples or modes.values"));
  const at::Tensor samples = draw_samples(batch, width, {arguments.seed, Stream::kUser}).to(device);

  std::vector<double> times;
  at::Tensor bandwidths;
  while (times.size() < 4 || std::reduce(times.begin(), times.end()) < arguments.seconds) {
    const auto start = Clock::now();
    ML_ASSIGN_OR_RETURN(const auto found,
                        critical_bandwidth(samples.detach().requires_grad_(), options));
    found.values.sum().backward();
    synchronize(device);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    bandwidths = found.values;
  }
  std::ranges::sort(times);
  Json result = heading_of(arguments, device);
  result["samples"] = batch;
  result["values"] = width;
  result["iteration_us"] = std::round(times[times.size() / 2] * 1e7) / 10;
  result["mean_bandwidth"] = bandwidths.mean().item<double>();
  return result;
}

}  // namespace ml::bench
