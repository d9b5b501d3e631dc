#include "infra/doctor/gpu_diagnostics.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include <dlfcn.h>
#include <unistd.h>

#include <ml/base/build.hpp>
#include <ml/base/status.hpp>

#include "infra/data/cells/messages.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

constexpr int kMinDriverCuda = 13000;

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

bool has_card(const fs::path& root) {
  std::error_code absent;
  return std::any_of(fs::directory_iterator(root / "sys/bus/pci/devices", absent),
                     fs::directory_iterator(), [](const fs::path& device) {
                       return first_word(device / "vendor") == "0x10de" &&
                              first_word(device / "class").starts_with("0x03");  // a display or 3D
                     });
}

// Without the CUDA runtime, so that it works in a build that has none.
void query_driver(GpuDiagnostics& diagnostics) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);  // a started driver must stay loaded
  if (library == nullptr) return;
  const auto version = reinterpret_cast<int (*)(int*)>(dlsym(library, "cuDriverGetVersion"));
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(library, "cuInit"));
  const auto explain =
      reinterpret_cast<int (*)(int, const char**)>(dlsym(library, "cuGetErrorString"));
  int number = 0;
  // The toolkit's stub, which is only for linking, fails here.
  if (version == nullptr || start == nullptr || explain == nullptr || version(&number) != 0) return;
  diagnostics.driver_cuda = number;
  if (const int code = start(0); code != 0) {
    const char* words = nullptr;
    explain(code, &words);
    diagnostics.start_failure = concat("error ", code, words == nullptr ? "" : concat(", ", words));
  }
}

// The lowest layer that is not in order, since all above it fail with it.
std::optional<std::string> machine_problem(const GpuDiagnostics& diagnostics) {
  const bool is_current = diagnostics.driver_cuda >= kMinDriverCuda;
  if (is_current && !diagnostics.start_failure) return std::nullopt;
  if (!diagnostics.has_kernel_module && !diagnostics.has_device_file) {
    return diagnostics.has_card
               ? "an NVIDIA card is here, but its kernel driver is not loaded; install "
                 "driver 580 or later and reboot; Secure Boot refuses one that is unsigned"
               : "no NVIDIA card or driver was found on this machine; training runs on "
                 "the CPU";
  }
  if (!diagnostics.has_device_file) {
    return "the driver is loaded, but /dev/nvidiactl is missing; start a container with --gpus "
           "all, or on the host run nvidia-smi once as root";
  }
  if (!diagnostics.may_open_device_file) {
    return "this user may not open the driver's device file; join the group that "
           "`ls -l /dev/nvidiactl` shows";
  }
  if (!diagnostics.driver_cuda) {
    return "the driver's libcuda.so.1 cannot be loaded, or is the toolkit's stub; install the "
           "driver's libraries, take stubs/ out of LD_LIBRARY_PATH, or give a container "
           "NVIDIA_DRIVER_CAPABILITIES=compute,utility";
  }
  if (!is_current) {
    return concat("the driver runs CUDA up to ", cuda_version_text(*diagnostics.driver_cuda),
                  ", and ", cuda_version_text(kMinDriverCuda),
                  " is needed; install driver 580 or later");
  }
  return concat("the driver does not start (", diagnostics.start_failure.value_or(""),
                "); see what nvidia-smi says, and reboot if the driver was just updated");
}

}  // namespace

GpuDiagnostics diagnose_gpu(const fs::path& root) {
  const auto allows = [&](const char* file, int mode) {
    return access((root / file).c_str(), mode) == 0;
  };
  GpuDiagnostics diagnostics{
      .is_built_with_cuda = kBuiltWithCuda,
      .has_card = has_card(root),
      .has_kernel_module = allows("proc/driver/nvidia/version", F_OK),
      .has_device_file = allows("dev/nvidiactl", F_OK) || allows("dev/dxg", F_OK),  // WSL's
      .may_open_device_file =
          allows("dev/nvidiactl", R_OK | W_OK) || allows("dev/dxg", R_OK | W_OK)};
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"))
    diagnostics.visible_devices = visible;
  query_driver(diagnostics);
  return diagnostics;
}

std::string cuda_version_text(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

std::vector<std::string> explain_missing_gpu(const GpuDiagnostics& diagnostics) {
  std::vector<std::string> advice;
  if (diagnostics.visible_devices && (diagnostics.start_failure || !diagnostics.driver_cuda)) {
    advice.push_back(concat("CUDA_VISIBLE_DEVICES is ", data::excerpt(*diagnostics.visible_devices),
                            ", which hides every GPU that it does not name; try without it"));
  }
  if (const auto fault = machine_problem(diagnostics)) advice.push_back(*fault);
  if (!diagnostics.is_built_with_cuda) {
    advice.emplace_back(
        "this build has no CUDA; to use a GPU, build it with MLTRADE_CUDA=ON ./run, or give CMake "
        "-DML_CUDA=ON");
  }
  if (advice.empty()) {
    advice.emplace_back(
        "the driver starts, but the CUDA runtime lists no GPU; see what nvidia-smi says, and which "
        "libcudart `ldd mltrade` finds");
  }
  return advice;
}

}  // namespace ml
