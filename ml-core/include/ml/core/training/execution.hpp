#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace ml {

enum class Path : std::uint8_t {
  kAuto,       // the fastest that supports the configuration
  kReference,  // ATen ops and autograd
  kGraph,      // the reference step, captured as a CUDA graph
  kFused,      // a hand-derived step over static buffers; captured too on CUDA
};

// The type in which matrix products run. Everything else stays in fp32.
enum class Precision : std::uint8_t { kAuto, kFp32, kBf16, kFp16 };

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 4> kPathNames = {"auto", "reference", "graph",
                                                               "fused"};
inline constexpr std::array<std::string_view, 4> kPrecisionNames = {"auto", "fp32", "bf16", "fp16"};

constexpr std::string_view name_of(Path path) { return kPathNames.at(static_cast<int>(path)); }
constexpr std::string_view name_of(Precision precision) {
  return kPrecisionNames.at(static_cast<int>(precision));
}

// How to run a trainer, whatever its model. What is asked for and cannot run is an error.
struct Execution {
  std::uint64_t seed = 0;
  Path path = Path::kAuto;
  Precision precision = Precision::kAuto;
  std::int64_t planned_steps = 0;  // what schedules anneal over; at 0 they keep their first value
};

// What a trainer chose. Neither value is kAuto.
struct ExecutionChoice {
  Path path = Path::kReference;
  Precision precision = Precision::kFp32;
  std::string reason;  // why this path, in a few words
};

}  // namespace ml
