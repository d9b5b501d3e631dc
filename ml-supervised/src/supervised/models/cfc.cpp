// Hasani et al., 2022: Closed-form Continuous-time Neural Networks. With one unit of time between
// tokens, the state becomes sigmoid(-f) g + (1 - sigmoid(-f)) h, where f, g and h are heads on a
// backbone that reads the input and the state.
#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {
namespace {

at::Tensor lecun_tanh(const at::Tensor& x) { return 1.7159 * (x * (2.0 / 3)).tanh(); }

Layer cell(Blueprint& make, const Cfc& model) {
  const int width = model.stack.width;
  const Dense from_input(make, "input", width, model.backbone, {.gain = kUnitGain});
  const Dense from_state(make, "recurrent", width, model.backbone, kNoBias);
  const Dense heads(make, "heads", model.backbone, 3 * width, {.gain = kUnitGain});
  const StateSlot memory = make.slot({width});

  return [=](const at::Tensor& input, const Pass& pass) {
    at::Tensor state = memory.read(input, pass);
    std::vector<at::Tensor> outputs = from_input(input, pass).unbind(1);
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
