#include "supervised/network/network.hpp"

#include <utility>

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include <ml/core/tensor/ops.hpp>

namespace ml::supervised {
namespace {

// Matrix products are fastest on aligned weights.
std::int64_t room_for(const Blueprint::Entry& entry) {
  return round_up<std::int64_t>(entry.count(), 16);
}

// Reversible instance normalisation (Kim et al., 2022), without its learned scale and shift.
class WindowScale {
 public:
  WindowScale(const at::Tensor& windows, bool is_used) : inputs_(windows) {
    if (!is_used) return;
    mean_ = windows.mean(1, /*keepdim=*/true);
    const at::Tensor centred = windows - mean_;
    deviation_ = (centred.square().mean(1, /*keepdim=*/true) + 1e-5).sqrt();
    inputs_ = centred / deviation_;
  }

  const at::Tensor& inputs() const { return inputs_; }

  at::Tensor undo(const at::Tensor& forecasts) const {
    if (!mean_.defined()) return forecasts;
    const Sizes sizes = {mean_.size(0), 1, 1, -1, 1};
    return at::addcmul(mean_.reshape(sizes), forecasts, deviation_.reshape(sizes));
  }

 private:
  at::Tensor inputs_;
  at::Tensor mean_;
  at::Tensor deviation_;
};

}  // namespace

Network::Network(Blueprint blueprint, Device device, const Values& values)
    : blueprint_(std::move(blueprint)) {
  std::int64_t size = 0;
  for (const Blueprint::Entry& entry : blueprint_.parameters) size += room_for(entry);
  const at::Tensor on_host = at::zeros({size});
  const auto filling = named(on_host);
  for (const Blueprint::Entry& entry : blueprint_.parameters) {
    filling.at(entry.name).copy_(values(entry));
  }
  flat_ = on_host.to(device);

  // The layers hold these same tensors, and so see the new memory.
  const auto views = named(flat_);
  for (const Blueprint::Entry& entry : blueprint_.parameters) {
    entry.tensor.set_data(views.at(entry.name));
  }
  for (const Blueprint::Entry& entry : blueprint_.statistics) {
    entry.tensor.set_data(values(entry).to(device).clone());
  }
}

Network::Values Network::drawn(Random random) {
  return [random, step = std::uint64_t{0}](const Blueprint::Entry& entry) mutable {
    return entry.init(random_uniform(entry.sizes, 0, 1, random, step++));
  };
}

std::map<std::string, at::Tensor> Network::named(const at::Tensor& flat) const {
  std::map<std::string, at::Tensor> parts;
  std::int64_t offset = 0;
  for (const Blueprint::Entry& entry : blueprint_.parameters) {
    parts[entry.name] = flat.narrow(0, offset, entry.count()).view(entry.sizes);
    offset += room_for(entry);
  }
  return parts;
}

std::map<std::string, at::Tensor> Network::tensors() const {
  auto all = named(flat_);
  for (const Blueprint::Entry& entry : blueprint_.statistics) all[entry.name] = entry.tensor;
  return all;
}

void Network::send_gradients_to(const at::Tensor& gradient) const {
  const auto views = named(gradient);
  for (const Blueprint::Entry& entry : blueprint_.parameters) {
    entry.tensor.requires_grad_().mutable_grad() = views.at(entry.name);
  }
}

at::Tensor Network::with_skip(const at::Tensor& rows, const at::Tensor& outputs,
                              const Pass& pass) const {
  return blueprint_.skip ? blueprint_.skip(rows, outputs, pass) : outputs;
}

at::Tensor Network::forward(const at::Tensor& rows, const Pass& pass) const {
  const WindowScale scale(rows, blueprint_.normalizes_windows);
  at::Tensor x = scale.inputs();
  for (const Layer& layer : blueprint_.layers) x = layer(x, pass);
  return scale.undo(with_skip(rows, x, pass));
}

void Network::differentiate(const at::Tensor& rows, const Pass& pass, bool recompute,
                            const std::function<at::Tensor(const at::Tensor&)>& loss_of) const {
  if (!recompute) return loss_of(forward(rows, pass)).backward();

  const WindowScale scale(rows, blueprint_.normalizes_windows);
  std::vector<at::Tensor> kept = {scale.inputs()};
  kept.reserve(blueprint_.layers.size() + 1);
  for (const Layer& layer : blueprint_.layers) {
    const c10::NoGradGuard no_gradients;
    kept.push_back(layer(kept.back(), pass).detach());
  }
  loss_of(scale.undo(with_skip(rows, kept.back().requires_grad_(), pass))).backward();

  Pass again = pass;
  again.is_recomputed = true;
  for (std::size_t at = blueprint_.layers.size(); at-- > 0; kept.pop_back()) {
    const at::Tensor output = blueprint_.layers[at](kept[at].requires_grad_(at > 0), again);
    if (output.requires_grad()) output.backward(kept.back().grad());
  }
}

}  // namespace ml::supervised
