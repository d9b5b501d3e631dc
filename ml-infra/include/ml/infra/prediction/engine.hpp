#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <ml/core/device/device.hpp>
#include <ml/core/inference/row_context.hpp>
#include <ml/core/models/model.hpp>

namespace ml {

enum class EngineProfile : std::uint8_t {
  kThroughput,  // one graph, for all the instruments
  kLatency,     // also graphs for the first 64, 256, 1,024 and so on, so that few cost little
};

struct EngineOptions {
  int instruments = 1;
  int top = 0;  // only this many rows come back, those with the highest gain; 0 for all
  EngineProfile profile = EngineProfile::kThroughput;
  Precision precision = Precision::kAuto;  // of an agent's products; a forecaster runs in fp32
};

struct EngineHealth {
  std::int64_t calls = 0;
  std::int64_t non_finite_rows = 0;  // whose input or output was not finite

  // Of the last 4,096 calls.
  double p50_us = 0;
  double p99_us = 0;
  double max_us = 0;
};

// Scores many instruments at once with any model, on either device. On a GPU a call is one graph
// over buffers of a fixed size, in which rows that are not active are masked. One thread uses it.
//
// A forecaster's state is kept for each instrument, and moves on only with an active, finite row.
// Its target is the largest legal position on the side of its forecast. Its gain is that exposure
// times the forecast of its first target, summed over the horizon and in training deviations.
class InferenceEngine {
 public:
  static Result<InferenceEngine> create(const Model& model, Device device,
                                        const EngineOptions& options);
  InferenceEngine(InferenceEngine&& other) noexcept;
  InferenceEngine& operator=(InferenceEngine&& other) noexcept;
  ~InferenceEngine();

  // Where to put an instrument's next input. Both keep their values between calls.
  std::span<float> observation(int instrument);
  RowContext& context(int instrument);

  // Sets both from a situation on the market that the model was trained for.
  void show(int instrument, const Situation& situation);

  // Scores the first `count` instruments, and waits. The rows last until the next call. With `top`
  // they are the scored and finite ones, best first. Without, the others have a gain of NaN.
  Result<std::span<const Scored>> run(int count);

  EngineHealth health() const;

 private:
  struct Parts;
  explicit InferenceEngine(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace ml
