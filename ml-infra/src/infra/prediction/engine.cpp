#include <ml/infra/prediction/engine.hpp>

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/core/device/detail/precision.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/inference/top_k.hpp>
#include <ml/core/models/forecaster.hpp>
#include <ml/core/tensor/ops.hpp>

#include "infra/prediction/engine_kernels.hpp"

namespace ml {
namespace {

constexpr int kMaxEngineInstruments = 1 << 20;
constexpr int kMinRows = 64;
constexpr std::size_t kTimedCalls = 4096;
constexpr int kContextFloats = sizeof(RowContext) / sizeof(float);

}  // namespace

struct InferenceEngine::Parts {
  Parts(Device on, const EngineOptions& asked, int inputs)
      : device(on),
        options(asked),
        width(inputs),
        head(round_up(kContextFloats * asked.instruments, 4)),
        contexts(asked.instruments),
        host_input(
            on_host(head + round_up(std::int64_t{width} * asked.instruments, std::int64_t{4}))),
        host_result(on_host(asked.instruments * sizeof(Scored) / sizeof(float))),
        input(at::zeros(host_input.sizes(), at::device(on).dtype(at::kFloat))),
        targets(allocate_structs<Target>(asked.instruments, on)),
        gains(at::zeros({asked.instruments}, input.options())),
        non_finite(allocate_structs<std::uint64_t>(1, on)) {}

  at::Tensor on_host(std::int64_t floats) const {
    return at::empty({floats}, at::dtype(at::kFloat).pinned_memory(device.is_cuda())).zero_();
  }

  int results_for(int rows) const { return options.top > 0 ? std::min(options.top, rows) : rows; }

  void score(int rows) const;
  void stage(int count, int rows);

  Device device;
  EngineOptions options;
  int width;
  int head;  // the floats that the contexts take before the observations
  std::vector<RowContext> contexts;
  at::Tensor host_input;
  at::Tensor host_result;
  at::Tensor input;
  at::Tensor targets;
  at::Tensor gains;
  at::Tensor non_finite;
  std::unique_ptr<DeviceStrategy> strategy;
  std::map<int, Step> graphs;  // by their rows
  std::int64_t calls = 0;
  std::vector<double> times_us = std::vector<double>(kTimedCalls);
};

void InferenceEngine::Parts::score(int rows) const {
  launch(device, ceil_div(head + (rows * width), 4),
         engine::CopyIn{structs_in<Quad<float>>(host_input), structs_in<Quad<float>>(input)});
  const at::Tensor observations = input.narrow(0, head, rows * width).view({rows, width});
  strategy->decide(observations, input.narrow(0, 0, kContextFloats * rows),
                   structs_in<Target>(targets), gains.data_ptr<float>());
  at::Tensor chosen;
  if (options.top > 0) {
    const Result<at::Tensor> best = top_k(gains.narrow(0, 0, rows).unsqueeze(0), results_for(rows));
    TORCH_CHECK(best.ok(), message_of(best.status()));
    chosen = *best;
  }
  launch(device, rows,
         engine::CopyOut{structs_in<RowContext>(input), structs_in<Target>(targets),
                         chosen.defined() ? chosen.data_ptr<int>() : nullptr, results_for(rows),
                         structs_in<Scored>(host_result), structs_in<std::uint64_t>(non_finite)});
}

void InferenceEngine::Parts::stage(int count, int rows) {
  auto* const staged = structs_in<RowContext>(host_input);
  std::fill(std::copy_n(contexts.begin(), count, staged), staged + rows,
            RowContext{.is_active = false});
}

Result<InferenceEngine> InferenceEngine::create(const Model& model, Device device,
                                                const EngineOptions& options) {
  const int width = model.metadata().observation_size;
  const int max_instruments = std::min(kMaxEngineInstruments, (1 << 30) / std::max(width, 1));
  if (options.instruments < 1 || options.instruments > max_instruments || options.top < 0) {
    return error(ErrorKind::kConfiguration, "an engine takes from 1 to ", max_instruments,
                 " instruments, and a top of at least 0");
  }
  return guarded([&]() -> Result<InferenceEngine> {
    ML_ASSIGN_OR_RETURN(const Precision precision,
                        resolve_precision(options.precision, capabilities_of(device)));
    auto parts = std::make_unique<Parts>(device, options, width);
    ML_ASSIGN_OR_RETURN(parts->strategy, model.on_device(device, options.instruments, precision));
    int rows = options.profile == EngineProfile::kLatency ? kMinRows : options.instruments;
    for (; !parts->graphs.contains(options.instruments); rows *= 4) {
      rows = std::min(rows, options.instruments);
      const Step& graph = parts->graphs[rows] =
          captured(device, [own = parts.get(), rows] { own->score(rows); });
      parts->stage(0, rows);
      for (int call = 0; call < 2; ++call) graph();  // warms up, and captures
      synchronize(device);
    }
    return InferenceEngine(std::move(parts));
  });
}

InferenceEngine::InferenceEngine(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
InferenceEngine::InferenceEngine(InferenceEngine&& other) noexcept = default;
InferenceEngine& InferenceEngine::operator=(InferenceEngine&& other) noexcept = default;
InferenceEngine::~InferenceEngine() = default;

RowContext& InferenceEngine::context(int instrument) { return parts_->contexts.at(instrument); }

void InferenceEngine::show(int instrument, const Situation& situation) {
  parts_->strategy->select_inputs(situation.observation, observation(instrument));
  context(instrument) = {
      .mask = situation.mask,
      .regime = situation.now.regime,
      .volatility = static_cast<float>(unsized_volatility(situation.rules, situation.now)),
      .held = static_cast<float>(held_exposure(situation))};
}

std::span<float> InferenceEngine::observation(int instrument) {
  const std::int64_t row = &context(instrument) - parts_->contexts.data();
  return {parts_->host_input.data_ptr<float>() + parts_->head + (row * parts_->width),
          static_cast<std::size_t>(parts_->width)};
}

Result<std::span<const Scored>> InferenceEngine::run(int count) {
  if (count < 0 || count > parts_->options.instruments) {
    return error(ErrorKind::kInference, "the engine holds ", parts_->options.instruments,
                 " instruments, and cannot score ", count);
  }
  return guarded([&]() -> Result<std::span<const Scored>> {
    const auto start = std::chrono::steady_clock::now();
    const auto graph = parts_->graphs.lower_bound(count);
    parts_->stage(count, graph->first);
    graph->second();
    synchronize(parts_->device);
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    parts_->times_us[parts_->calls++ % kTimedCalls] = took.count();
    const std::span<const Scored> rows(structs_in<Scored>(parts_->host_result),
                                       parts_->results_for(count));
    return rows.first(std::ranges::find(rows, -1, &Scored::instrument) - rows.begin());
  });
}

EngineHealth InferenceEngine::health() const {
  EngineHealth health{parts_->calls, parts_->non_finite.view(at::kLong).item<std::int64_t>()};
  std::vector<double> times = parts_->times_us;
  times.resize(std::min<std::size_t>(parts_->calls, kTimedCalls));
  if (times.empty()) return health;
  std::ranges::sort(times);
  health.p50_us = times[times.size() / 2];
  health.p99_us = times[times.size() * 99 / 100];
  health.max_us = times.back();
  return health;
}

}  // namespace ml
