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

// The family of kernels that runs a dense network. All but kAten are of the fused path, and the
// last three need a Hopper GPU and 16-bit products.
enum class Kernels : std::uint8_t {
  kAuto,        // the fastest that supports the network
  kAten,        // LibTorch's own, on the reference and graph paths
  kTiled,       // a CPU in fp32
  kGeneric,     // any device and precision, stage by stage
  kNarrow,      // on a GPU in 16 bits: up to two plain hidden layers, at most 64 wide
  kSm90,        // any network
  kPaths,       // a trunk and heads, at most 256 wide
  kPerceptron,  // three plain layers whose weights stay in shared memory
};

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 4> kPathNames = {"auto", "reference", "graph",
                                                               "fused"};
inline constexpr std::array<std::string_view, 4> kPrecisionNames = {"auto", "fp32", "bf16", "fp16"};
inline constexpr std::array<std::string_view, 8> kKernelsNames = {
    "auto", "aten", "tiled", "generic", "narrow", "sm90", "sm90-paths", "sm90-perceptron"};

constexpr std::string_view name_of(Kernels kernels) {
  return kKernelsNames.at(static_cast<int>(kernels));
}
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
  Kernels kernels = Kernels::kAuto;
};

// What a trainer chose. No value is kAuto.
struct ExecutionChoice {
  Path path = Path::kReference;
  Precision precision = Precision::kFp32;
  std::string reason;  // why this path, in a few words
  Kernels kernels = Kernels::kAten;
};

}  // namespace ml
