#include <ml/infra/doctor.hpp>

#include <ATen/Version.h>
#include <torch/version.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/memory.hpp>
#include <ml/infra/catalog.hpp>

#include "build_facts.hpp"
#include "infra/doctor/gpu_diagnostics.hpp"
#include "infra/tasks/task.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMaxSteps = 16'384;
constexpr int kUpdates = 3;  // a graph is warmed up, captured, and then replayed

// The network is the one for markets, so that the kernels are those of a real run. CartPole only
// saves the time that features would take.
Status train_briefly(Device device, Path path, Precision precision) {
  const Catalog catalog = default_catalog();
  RunConfig config{
      {.steps = kMaxSteps, .path = path, .precision = precision, .env_name = "cartpole"}};
  ML_ASSIGN_OR_RETURN(const ModelEntry entry, catalog.find(config.options.model));
  config.recipe = entry.make_recipe(Domain::kMarket);
  DataCache cache;
  ML_ASSIGN_OR_RETURN(const OpenTask open, open_task(std::move(config), catalog, device, cache));
  ML_ASSIGN_OR_RETURN(const TrainingData data,
                      open.task->training_data(open.sizing, device, /*seed=*/0));
  ML_ASSIGN_OR_RETURN(const auto trainer, open.config.recipe().make_trainer(
                                              data, {.path = path, .precision = precision}));
  for (int learned = 0; learned < kUpdates;) {
    if (trainer->steps() >= kMaxSteps) {
      return error(ErrorKind::kNumerical, "its gradients are not finite");
    }
    ML_ASSIGN_OR_RETURN(const Metrics metrics, trainer->train(1));
    learned += static_cast<int>(metrics.contains("gradient_norm"));
  }
  return ok();
}

std::optional<std::string> failure_of(const std::function<Status()>& work) {
  const Status status = guarded(work);
  return status.ok() ? std::nullopt : std::optional(message_of(status));
}

DoctorReport::Hardware probe_device(Device device) {
  DoctorReport::Hardware found{.device = device.str()};
  found.failure = failure_of([&] {
    const Capabilities capabilities = capabilities_of(device);
    found.name = capabilities.name;
    if (device.is_cpu()) found.name += " with " + at::get_cpu_capability();
    found.processors = capabilities.processors;
    found.compute_capability = capabilities.compute_capability;
    found.free_bytes = free_memory(device).bytes;
    return ok();
  });
  if (found.failure) return found;
  for (const Path path : {Path::kReference, Path::kGraph, Path::kFused}) {
    for (const Precision precision : {Precision::kFp32, Precision::kBf16, Precision::kFp16}) {
      found.attempts.push_back(
          {path, precision, failure_of([&] { return train_briefly(device, path, precision); })});
    }
  }
  return found;
}

}  // namespace

DoctorReport doctor() {
  const HostMemory host = host_memory();
  DoctorReport report{.build = build_facts(),
                      .libraries = packaged_libraries(),
                      .host_bytes = host.bytes,
                      .container_limit_bytes = host.container_limit};
  report.libraries.emplace(report.libraries.begin(), "libtorch", TORCH_VERSION);

  const GpuDiagnostics diagnostics = diagnose_gpu();
  if (diagnostics.driver_cuda) report.driver_cuda = cuda_version_text(*diagnostics.driver_cuda);
  const int gpus = cuda_device_count();
  if (gpus == 0) report.advice = explain_missing_gpu(diagnostics);
  report.devices.push_back(probe_device(c10::kCPU));
  for (int index = 0; index < gpus; ++index) {
    report.devices.push_back(
        probe_device(Device(c10::kCUDA, static_cast<c10::DeviceIndex>(index))));
  }
  return report;
}

}  // namespace ml
