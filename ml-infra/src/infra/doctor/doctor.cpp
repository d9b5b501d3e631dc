#include <ml/infra/doctor.hpp>

#include <ATen/Version.h>
#include <protozero/version.hpp>
#include <torch/version.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/memory.hpp>
#include <ml/infra/catalog.hpp>

#include "build_facts.hpp"
#include "infra/doctor/gpu_clues.hpp"
#include "infra/runs/arena.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMaxSteps = 16'384;
constexpr int kUpdates = 3;  // a graph is warmed up, captured, and then replayed

// The network is the one for markets, so that the kernels are those of a real run. CartPole only
// saves the time that features would take.
Status train_briefly(Device device, Path path, Precision precision) {
  const RunOptions options{
      .steps = kMaxSteps, .path = path, .precision = precision, .env_kind = EnvKind::kCartPole};
  ML_ASSIGN_OR_RETURN(const ModelEntry entry, default_catalog().find(options.model));
  const std::unique_ptr<Recipe> recipe = entry.make_recipe(Domain::kMarket);
  ML_ASSIGN_OR_RETURN(const OpenArena arena, open_control(options, *recipe, device));
  ML_ASSIGN_OR_RETURN(const auto trainer,
                      recipe->create(arena.env, {.path = path, .precision = precision}));
  for (int learned = 0; learned < kUpdates;) {
    if (trainer->steps() >= kMaxSteps) {
      return error(ErrorKind::kNumerical, "its gradients are not finite");
    }
    ML_ASSIGN_OR_RETURN(const Metrics metrics, trainer->train(1));
    learned += static_cast<int>(metrics.contains("gradient_norm"));
  }
  return ok();
}

std::optional<std::string> obstacle_to(const std::function<Status()>& work) {
  const Status status = guarded(work);
  return status.ok() ? std::nullopt : std::optional(message_of(status));
}

Checkup::Hardware examine(Device device) {
  Checkup::Hardware found{.device = device.str()};
  found.obstacle = obstacle_to([&] {
    const Capabilities capabilities = capabilities_of(device);
    found.name = capabilities.name;
    if (device.is_cpu()) found.name += " with " + at::get_cpu_capability();
    found.processors = capabilities.processors;
    found.compute_capability = capabilities.compute_capability;
    found.free_bytes = free_memory(device).bytes;
    return ok();
  });
  if (found.obstacle) return found;
  for (const Path path : {Path::kReference, Path::kGraph, Path::kFused}) {
    for (const Precision precision : {Precision::kFp32, Precision::kBf16, Precision::kFp16}) {
      found.attempts.push_back(
          {path, precision, obstacle_to([&] { return train_briefly(device, path, precision); })});
    }
  }
  return found;
}

}  // namespace

Checkup doctor() {
  const HostMemory host = host_memory();
  Checkup checkup{.build = build_facts(),
                  .libraries = packaged_libraries(),
                  .host_bytes = host.bytes,
                  .container_limit_bytes = host.container_limit};
  checkup.libraries.emplace(checkup.libraries.begin(), "libtorch", TORCH_VERSION);
  checkup.libraries.emplace_back("protozero", PROTOZERO_VERSION_STRING);

  const GpuClues clues = find_gpu_clues();
  if (clues.driver_cuda) checkup.driver_cuda = cuda_version_text(*clues.driver_cuda);
  const int gpus = cuda_device_count();
  if (gpus == 0) checkup.advice = explain_missing_gpu(clues);
  checkup.devices.push_back(examine(c10::kCPU));
  for (int index = 0; index < gpus; ++index) {
    checkup.devices.push_back(examine(Device(c10::kCUDA, static_cast<c10::DeviceIndex>(index))));
  }
  return checkup;
}

}  // namespace ml
