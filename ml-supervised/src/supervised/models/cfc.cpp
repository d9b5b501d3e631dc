// Hasani et al., 2022: Closed-form Continuous-time Neural Networks. With one unit of time between
// tokens, the state becomes sigmoid(-f) g + (1 - sigmoid(-f)) h, where f, g and h are heads on a
// backbone that reads the input and the state.
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {
namespace {

constexpr double kLecunGain = 1.7159;
constexpr double kLecunSlope = 2.0 / 3;

at::Tensor lecun_tanh(const at::Tensor& x) { return kLecunGain * (x * kLecunSlope).tanh(); }

// Takes the input's share of the backbone, [batch, tokens, backbone], and gives each token's state.
at::Tensor states_on_host(const Dense& from_state, const Dense& heads, const at::Tensor& inputs,
                          const at::Tensor& first) {
  const std::int64_t width = first.size(1);
  const auto backbone = static_cast<std::size_t>(inputs.size(2));
  const at::Tensor states = at::empty({inputs.size(0), inputs.size(1), width}, first.options());
  std::span hidden(inputs.data_ptr<float>(), backbone);
  auto* next = states.data_ptr<float>();
  std::vector<float> fgh;
  for (std::int64_t series = 0; series < inputs.size(0); ++series) {
    const float* state = first.data_ptr<float>() + (series * width);
    for (std::int64_t token = 0; token < inputs.size(1); ++token) {
      from_state.add_to(state, hidden.data());
      for (float& unit : hidden)
        unit = static_cast<float>(kLecunGain) * host_tanh(static_cast<float>(kLecunSlope) * unit);
      fgh.assign(3 * width, 0);
      heads.add_to(hidden.data(), fgh.data());
      for (std::int64_t at = 0; at < width; ++at) {
        const float g = host_tanh(fgh[width + at]);
        next[at] = g + (host_sigmoid(fgh[at]) * (host_tanh(fgh[(2 * width) + at]) - g));
      }
      state = std::exchange(next, next + width);
      hidden = {hidden.data() + backbone, backbone};
    }
  }
  return states;
}

Layer cell(Blueprint& make, const Cfc& model) {
  const int width = model.stack.width;
  const Dense from_input(make, "input", width, model.backbone, {.gain = kUnitGain});
  const Dense from_state(make, "recurrent", width, model.backbone, kNoBias);
  const Dense heads(make, "heads", model.backbone, 3 * width, {.gain = kUnitGain});
  const StateSlot memory = make.slot({width});

  return [=](const at::Tensor& input, const Pass& pass) {
    at::Tensor state = memory.read(input, pass);
    const at::Tensor inputs = from_input(input, pass);
    if (steps_on_host(inputs, pass)) {
      at::Tensor states =
          states_on_host(from_state, heads, inputs.contiguous(), state.contiguous());
      memory.write(states.select(1, -1), pass);
      return states;
    }
    std::vector<at::Tensor> outputs = inputs.unbind(1);
    for (at::Tensor& step : outputs) {
      const auto fgh = heads(lecun_tanh(step + from_state(state, pass)), pass).chunk(3, -1);
      step = state = at::lerp(fgh[1].tanh(), fgh[2].tanh(), fgh[0].sigmoid());
    }
    memory.write(state, pass);
    return at::stack(outputs, 1);
  };
}

}  // namespace

void declare(const ModelKeys& keys, Cfc& model) {
  declare(keys, model.stack);
  keys.add("backbone", model.backbone, "The width of the layer under the cell's three heads.")
      .between(1, kMaxWidth);
}

Status build(Blueprint& make, const Cfc& model) {
  return add_stack(make, model.stack, [&](int) { make.add(cell(make, model)); });
}

}  // namespace ml::supervised
