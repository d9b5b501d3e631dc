#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ml {

// The layers between a card and this program, each looked at by itself.
struct GpuDiagnostics {
  bool is_built_with_cuda = false;
  bool has_card = false;  // NVIDIA's, on the PCI bus
  bool has_kernel_module = false;
  bool has_device_file = false;
  bool may_open_device_file = false;
  std::optional<int> driver_cuda;              // from libcuda, if that loads: 13000 for 13.0
  std::optional<std::string> start_failure;    // libcuda's own words
  std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES
};

// The system's files are read under `root`.
GpuDiagnostics diagnose_gpu(const std::filesystem::path& root = "/");

// "13.0"
std::string cuda_version_text(int version);

// For a machine on which no GPU is seen: the causes, each with what to do about it.
std::vector<std::string> explain_missing_gpu(const GpuDiagnostics& diagnostics);

}  // namespace ml
