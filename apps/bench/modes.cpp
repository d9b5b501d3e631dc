#include "modes.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <ml/base/options.hpp>
#include <ml/base/random.hpp>
#include <ml/core/device/memory.hpp>
#include <ml/core/statistics/modes.hpp>

#include "settings.hpp"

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

Result<nlohmann::ordered_json> time_modes(Device device, std::uint64_t seed, double seconds,
                                          const std::vector<std::string>& settings) {
  int batch = 16;
  int width = 50'000;
  ModeOptions options;
  OptionSet keys;
  keys.add("modes.samples", batch, "").between(1, 100'000);
  keys.add("modes.values", width, "").between(1, 100'000'000);
  keys.add("modes.modes", options.modes, "");
  keys.add("modes.central", options.central, "");
  ML_RETURN_IF_ERROR(apply_all(settings, keys));
  ML_RETURN_IF_ERROR(check_memory(at::kCPU, std::int64_t{32} * batch * width, "the batch",
                                  "modes.samples or modes.values"));
  const at::Tensor samples = draw_samples(batch, width, {seed, Stream::kUser}).to(device);

  std::vector<double> times;
  at::Tensor bandwidths;
  while (times.size() < 4 || std::reduce(times.begin(), times.end()) < seconds) {
    const auto start = std::chrono::steady_clock::now();
    ML_ASSIGN_OR_RETURN(const auto found,
                        critical_bandwidth(samples.detach().requires_grad_(), options));
    found.values.sum().backward();
    synchronize(device);
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    bandwidths = found.values;
  }
  std::ranges::sort(times);
  return nlohmann::ordered_json{{"workload", kModesWorkload},
                                {"changed", settings},
                                {"device", device.str()},
                                {"hardware", capabilities_of(device).name},
                                {"samples", batch},
                                {"values", width},
                                {"iteration_us", std::round(times[times.size() / 2] * 1e7) / 10},
                                {"mean_bandwidth", bandwidths.mean().item<double>()}};
}

}  // namespace ml::bench
