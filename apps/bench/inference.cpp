// The workloads of a trained model: one decision, many instruments at once, and top-K alone.
#include <ATen/ATen.h>

#include <ml/base/market/synthetic/synthetic.hpp>
#include <ml/core/inference/top_k.hpp>
#include <ml/core/models/agent.hpp>
#include <ml/infra/prediction/engine.hpp>
#include <ml/runtime/trader.hpp>

#include "bench.hpp"
#include "timing.hpp"

namespace ml::bench {
namespace {

// Like the peer, it times 20,000 calls one by one after 2,000. A call is the runtime's whole
// decision, from a new bar to an order, where the peer's is the network alone on one input.
Result<Json> time_decisions(const Policy& policy) {
  constexpr int kCalls = 22'000;
  constexpr int kUntimed = 2'000;
  ML_ASSIGN_OR_RETURN(const Bars bars, synthetic_bars({.bars = kCalls}));
  ML_ASSIGN_OR_RETURN(const Market market, Market::create(bars, {}, Span{0, kCalls}));
  const runtime::Bundle bundle{.weights = to_checkpoint(policy), .fit = market.fit()};
  ML_ASSIGN_OR_RETURN(runtime::Trader trader, runtime::Trader::create({&bundle, 1}));
  std::vector<double> times;
  times.reserve(kCalls);
  runtime::Trade fill;
  for (const Bar& bar : bars) {
    const auto start = Clock::now();
    ML_ASSIGN_OR_RETURN(const runtime::Decision decision, trader.decide({bar}, {1e5, {&fill, 1}}));
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    fill = {decision.units, bar.close};
  }
  std::sort(times.begin() + kUntimed, times.end());
  const auto percentile = [&](int share) {
    return times[kUntimed + ((kCalls - kUntimed) / 100 * share)];
  };
  return Json{{"p50_us", percentile(50)}, {"p99_us", percentile(99)}};
}

// From observations in the host's memory to the best 64 there.
Result<Json> time_engine(const Policy& policy, Device device, double seconds) {
  constexpr int kInstruments = 4096;
  ML_ASSIGN_OR_RETURN(const auto model, load_agent(agent_checkpoint("dqn", policy, 0)));
  ML_ASSIGN_OR_RETURN(
      InferenceEngine engine,
      InferenceEngine::create(
          *model, device,
          {.instruments = kInstruments, .top = 64, .profile = EngineProfile::kLatency}));
  const at::Tensor rows = noise({kInstruments, policy.observation_size}, -2, 2, at::kCPU);
  for (int row = 0; row < kInstruments; ++row) {
    std::copy_n(rows[row].data_ptr<float>(), rows.size(1), engine.observation(row).begin());
  }
  const auto score = [&](int count) {
    return median_us([&] { return engine.run(count).status(); }, 1, device, seconds / 2);
  };
  ML_RETURN_IF_ERROR(score(kInstruments).status());
  const EngineHealth health = engine.health();
  Json result{{"instruments", kInstruments}, {"p50_us", health.p50_us}, {"p99_us", health.p99_us}};
  ML_ASSIGN_OR_RETURN(result["p50_us_of_64"], score(64));
  return result;
}

Result<Json> time_top_k(Device device, double seconds) {
  Json result;
  const at::Tensor all = noise({1024, 49'152}, -1, 1, device);
  for (const int rows : {1, 1024}) {
    for (const int k : {1, 32, 64}) {
      const at::Tensor values = all.narrow(0, 0, rows);
      ML_ASSIGN_OR_RETURN(
          result[concat("rows_", rows, "_k_", k, "_us")],
          replayed_us([&] { return top_k(values, k).status(); }, device, seconds / 6));
    }
  }
  return result;
}

}  // namespace

Result<Json> time_inference(const Arguments& arguments, const Policy& policy, Device device) {
  const std::string& workload = arguments.workload;
  Json result{{"workload", workload},
              {"device", device.str()},
              {"hardware", capabilities_of(device).name},
              {"path", "fused"}};
  Result<Json> figures;
  if (workload == "infer") {
    figures = time_decisions(policy);
    ML_ASSIGN_OR_RETURN(result["int8"], time_decisions(quantized(policy)));
  } else {
    figures = workload == "engine" ? time_engine(policy, device, arguments.seconds)
                                   : time_top_k(device, arguments.seconds);
  }
  ML_RETURN_IF_ERROR(figures.status());
  result.update(*figures);
  return result;
}

}  // namespace ml::bench
