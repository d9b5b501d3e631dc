#include <ml/core/nn/detail/aten_memory.hpp>

#include <algorithm>

#include <ml/core/memory/estimate.hpp>

namespace ml {

PassBytes pass_bytes(const Network& network, std::int64_t rows, Precision precision,
                     std::size_t spread_from, int spread) {
  constexpr std::int64_t kFull = kBytesOf<float>;
  const std::int64_t cast = precision == Precision::kFp32 ? 0 : 2;
  PassBytes bytes;
  std::int64_t inputs = network.inputs();
  std::int64_t widest = 0;
  std::int64_t going_back = 0;
  for (std::size_t index = 0; index < network.stages().size(); ++index) {
    if (index == spread_from) rows *= spread;
    std::int64_t outputs = 0;
    for (const PlacedLayer& layer : network.stages()[index]) {
      const std::int64_t weights = std::int64_t{layer.inputs} * layer.outputs;
      outputs += layer.outputs;
      bytes.kept += (cast * weights) + (layer.noisy ? ((2 * kFull) - (2 * cast)) * weights : 0);
      bytes.peak = std::max(bytes.peak, (layer.noisy ? 2 * kFull : cast) * weights);
    }
    // A stage's input stands three times for a moment: in pieces, joined, and after its ReLU.
    const std::int64_t held = index > 0 ? kFull * inputs : 0;
    widest = std::max({widest, rows * 3 * held, rows * (held + ((kFull + cast) * outputs))});
    bytes.kept += rows * (held + (cast * inputs));
    going_back = std::max(going_back, bytes.kept + (rows * 2 * held));  // later stages are freed
    inputs = outputs;
  }
  bytes.peak = std::max(bytes.peak, widest);
  // The gradient of each view of the flat parameters is as long as all of them.
  bytes.back = going_back - bytes.kept + (3 * kFull * network.parameter_size());
  return bytes;
}

std::int64_t workspace_bytes(Device device, int users) {
  constexpr std::int64_t kMib = 1 << 20;
  if (!device.is_cuda()) return 0;
  return users * (capabilities_of(device).compute_capability >= 90 ? 33 * kMib : 9 * kMib);
}

}  // namespace ml
