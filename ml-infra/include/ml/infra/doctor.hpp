#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ml/core/device/execution.hpp>

namespace ml {

// What this program is, and what it can do on this machine.
struct DoctorReport {
  using Facts = std::vector<std::pair<std::string, std::string>>;

  struct Attempt {
    Path path = Path::kReference;
    Precision precision = Precision::kFp32;
    std::optional<std::string> failure;  // it ran if there is none
  };

  struct Hardware {
    std::string device;  // as --device takes it
    std::string name;
    int processors = 0;          // CPU threads, or multiprocessors
    int compute_capability = 0;  // 90 for Hopper; 0 for a CPU
    std::int64_t free_bytes = 0;
    std::optional<std::string> failure;  // to opening it at all
    std::vector<Attempt> attempts;
  };

  Facts build;
  Facts libraries;  // the versions that it was built with

  std::int64_t host_bytes = 0;
  std::optional<std::int64_t> container_limit_bytes;
  std::optional<std::string> driver_cuda;  // the newest CUDA that the driver runs: "13.0"

  std::vector<Hardware> devices;    // the CPU first
  std::vector<std::string> advice;  // where no GPU is seen: why, and what to do
};

// Trains the default model for a few updates on each device, on each path and in each precision.
// What goes wrong is a finding, so it has no error of its own.
DoctorReport doctor();

std::string to_text(const DoctorReport& report);
std::string to_json(const DoctorReport& report);

}  // namespace ml
