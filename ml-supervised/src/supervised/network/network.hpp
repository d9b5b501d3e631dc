#pragma once

#include <functional>
#include <map>
#include <string>

#include "supervised/network/blueprint.hpp"

namespace ml::supervised {

// A blueprint with memory on a device. Its parameters are views of one flat buffer.
class Network {
 public:
  using Values = std::function<at::Tensor(const Blueprint::Entry&)>;

  Network(Blueprint blueprint, Device device, const Values& values);

  // Each tensor's first values.
  static Values drawn(Random random);

  const Blueprint& blueprint() const { return blueprint_; }
  const at::Tensor& flat() const { return flat_; }

  // The parameters' shares of a tensor that is laid out like flat().
  std::map<std::string, at::Tensor> named(const at::Tensor& flat) const;

  // The parameters and the statistics.
  std::map<std::string, at::Tensor> tensors() const;

  // From now on differentiate() adds to `gradient`, which is laid out like flat().
  void send_gradients_to(const at::Tensor& gradient) const;

  at::Tensor forward(const at::Tensor& rows, const Pass& pass) const;

  // Takes the gradient of a scalar function of forward(). With `recompute` only each layer's input
  // is kept, and the layer runs again on the way back.
  void differentiate(const at::Tensor& rows, const Pass& pass, bool recompute,
                     const std::function<at::Tensor(const at::Tensor&)>& loss_of) const;

 private:
  at::Tensor with_skip(const at::Tensor& rows, const at::Tensor& outputs, const Pass& pass) const;

  Blueprint blueprint_;
  at::Tensor flat_;
};

}  // namespace ml::supervised
