#include <ml/core/device/memory.hpp>
#include <ml/infra/doctor.hpp>

#include "infra/doctor/gpu_diagnostics.hpp"
#include "support/catch.hpp"
#include "support/peers.hpp"

namespace ml::test {
namespace {

using Catch::Contains;
using nlohmann::json;

struct System {
  TempDir root;

  void put(const std::string& file, const char* text) const {
    std::filesystem::create_directories((root.path() / file).parent_path());
    root.write(file, text);
  }
};

// A machine in order, but for what `spoil` does.
std::string advice_after(const std::function<void(GpuDiagnostics&)>& spoil) {
  GpuDiagnostics diagnostics{true, true, true, true, true, 13000};
  spoil(diagnostics);
  std::string lines;
  for (const std::string& advice : explain_missing_gpu(diagnostics)) lines += advice + '\n';
  return lines;
}

}  // namespace

TEST_CASE("doctor tries each path and precision, and says why a GPU is not seen") {
  Process doctor({"CUDA_VISIBLE_DEVICES=", "mltrade", "doctor", "--json"});
  REQUIRE(doctor.wait() == 0);
  CHECK(doctor.err().empty());
  const json report = json::parse(doctor.out());
  for (const auto& [name, version] : report.at("libraries").items()) {
    CAPTURE(name);
    if (name != "arrow" || !version.is_null()) CHECK_THAT(version, Catch::Matches("[0-9.]+"));
  }
  CHECK_THAT(report.at("advice").at(0), Contains("CUDA_VISIBLE_DEVICES is"));

  REQUIRE(report.at("devices").size() == 1);
  const json& cpu = report.at("devices").at(0);
  CHECK(cpu.at("free_bytes") > 0);
  CHECK(cpu.at("free_bytes") < report.at("host_bytes"));
  REQUIRE(cpu.at("paths").size() == 9);
  for (const json& attempt : cpu.at("paths")) {
    CAPTURE(attempt.dump());
    CHECK(attempt.at("runs") == (attempt.at("path") != "graph"));
    if (attempt.at("runs") == false) CHECK_THAT(attempt.at("reason"), Contains("needs a CUDA"));
  }
}

TEST_CASE("a report's text gives each failure once") {
  const DoctorReport report{.build = {{"type", "Release"}, {"cuda", ""}},
                            .host_bytes = 64LL << 30,
                            .container_limit_bytes = 512 << 20,
                            .devices = {{"cuda:0",
                                         "T4",
                                         40,
                                         75,
                                         100 << 20,
                                         std::nullopt,
                                         {{Path::kFused, Precision::kFp32},
                                          {Path::kFused, Precision::kBf16, "T4 has no bf16"},
                                          {Path::kFused, Precision::kFp16}}},
                                        {.device = "cuda:1", .failure = "it is busy"}}};
  CHECK_THAT(
      to_text(report),
      Contains("type Release, cuda none") && Contains("the container may use 512 MiB") &&
          Contains("cuda:0      T4, compute capability 7.5, 40 multiprocessors, 100 MiB free\n"
                   "  fused     runs in fp32, fp16\n"
                   "  fused     not in bf16: T4 has no bf16\n\n"
                   "cuda:1      cannot be opened: it is busy\n"));
}

TEST_CASE("the advice names the lowest layer that keeps a GPU away") {
  const auto without_driver = [](GpuDiagnostics& diagnostics) { diagnostics = {true, true}; };
  CHECK_THAT(advice_after([](GpuDiagnostics& diagnostics) { diagnostics = {true}; }),
             Contains("no NVIDIA card"));
  CHECK_THAT(advice_after(without_driver), Contains("is not loaded") && !Contains("libcuda"));
  CHECK_THAT(advice_after([](GpuDiagnostics& diagnostics) { diagnostics = {true, true, true}; }),
             Contains("--gpus all"));
  CHECK_THAT(
      advice_after([](GpuDiagnostics& diagnostics) { diagnostics = {true, true, true, true}; }),
      Contains("may not open"));
  CHECK_THAT(advice_after([](GpuDiagnostics& diagnostics) { diagnostics.driver_cuda.reset(); }),
             Contains("libcuda.so.1 cannot be loaded"));
  CHECK_THAT(advice_after([](GpuDiagnostics& diagnostics) { diagnostics.driver_cuda = 12040; }),
             Contains("CUDA up to 12.4, and 13.0 is needed"));
  CHECK_THAT(
      advice_after([](GpuDiagnostics& diagnostics) { diagnostics.start_failure = "error 803"; }),
      Contains("does not start (error 803)"));
  CHECK_THAT(
      advice_after([](GpuDiagnostics& diagnostics) { diagnostics.is_built_with_cuda = false; }),
      Catch::StartsWith("this build has no CUDA"));
  CHECK_THAT(advice_after([](GpuDiagnostics& diagnostics) { diagnostics.visible_devices = "0"; }),
             Catch::StartsWith("the driver starts, but"));
}

TEST_CASE_METHOD(System, "a card and its driver are found in the system's files") {
  CHECK_FALSE(diagnose_gpu(root.path()).has_card);
  put("sys/bus/pci/devices/0000:01:00.1/vendor", "0x10de\n");
  put("sys/bus/pci/devices/0000:01:00.1/class", "0x040300\n");  // audio
  put("sys/bus/pci/devices/0000:02:00.0/vendor", "0x8086\n");
  put("sys/bus/pci/devices/0000:02:00.0/class", "0x030000\n");
  const GpuDiagnostics before = diagnose_gpu(root.path());
  CHECK_FALSE((before.has_card || before.has_kernel_module || before.has_device_file));

  put("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n");
  put("sys/bus/pci/devices/0000:01:00.0/class", "0x030200\n");
  put("proc/driver/nvidia/version", "NVRM version");
  put("dev/nvidiactl", "");
  const GpuDiagnostics after = diagnose_gpu(root.path());
  CHECK((after.has_card && after.has_kernel_module && after.may_open_device_file));
}

TEST_CASE_METHOD(System, "the container's limit is the least one that is below the host's memory") {
  put("proc/meminfo", "MemTotal: 1000 kB\n");
  put("proc/self/cgroup", "4:memory:/\n0::/pod/job\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  put("sys/fs/cgroup/pod/job/memory.max", "max\n");
  CHECK(host_memory(root.path()).bytes == 1'024'000);
  CHECK_FALSE(host_memory(root.path()).container_limit);
  put("sys/fs/cgroup/pod/memory.max", "5000\n");
  put("sys/fs/cgroup/memory.max", "7000\n");
  CHECK(host_memory(root.path()).container_limit == 5000);
}

}  // namespace ml::test
