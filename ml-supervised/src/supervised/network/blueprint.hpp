#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/random.hpp>
#include <ml/core/models/forecaster.hpp>

namespace ml::supervised {

using Sizes = std::vector<std::int64_t>;

// One run through a network.
struct Pass {
  Precision precision = Precision::kFp32;
  ForecastState* memory = nullptr;  // without one, every series starts afresh and nothing is kept

  // In training: dropout's generator, and an int64 on the device that numbers its draws.
  Random random;
  at::Tensor draw;
  bool is_recomputed = false;  // of a layer whose activations were not kept

  bool trains() const { return draw.defined(); }
};

using Layer = std::function<at::Tensor(const at::Tensor&, const Pass&)>;

// One tensor of a ForecastState.
struct StateSlot {
  std::size_t index = 0;
  Sizes sizes;  // for one series

  // For as many series as `x` has rows.
  at::Tensor read(const at::Tensor& x, const Pass& pass) const;
  void write(const at::Tensor& value, const Pass& pass) const;
};

// Makes a tensor's first values of numbers that are uniform in [0, 1).
using Init = std::function<at::Tensor(const at::Tensor&)>;
Init uniform_init(double bound);
Init constant_init(double value);

// What a model's file writes down: layers, and the tensors that they use. These are empty until a
// Network gives them memory, so a model can be sized up before it costs anything.
struct Blueprint {
  struct Entry {
    std::string name;
    Sizes sizes;
    Init init;
    at::Tensor tensor;

    std::int64_t count() const;
  };

  std::string_view model;  // its name, for messages
  ForecastShape shape;
  bool is_recurrent = false;
  bool normalizes_windows = false;
  std::vector<int> zero_inputs;  // as in Plan

  // They take windows, [batch, lookback, inputs], to [batch, 1, horizon, targets, outputs]. A
  // recurrent model takes any number of rows, and forecasts at each.
  std::vector<Layer> layers;
  // If there is one, it gives the forecasts from the network's input and the last layer's output.
  std::function<at::Tensor(const at::Tensor&, const at::Tensor&, const Pass&)> skip;
  std::vector<Entry> parameters;
  std::vector<Entry> statistics;  // which training changes, but not by their gradient
  std::vector<StateSlot> slots;
  int dropouts = 0;

  // How many vectors of a window the layer being described works on, and about how many numbers
  // each layer keeps of a window for the backward pass.
  std::int64_t tokens = 1;
  std::vector<double> activations = {0};

  // These belong to the next layer that is added, whose number goes before their name.
  at::Tensor parameter(std::string_view name, Sizes sizes, Init init);
  at::Tensor statistic(std::string_view name, Sizes sizes, Init init);
  StateSlot slot(Sizes sizes);
  void count_activations(double numbers_for_token);

  void add(Layer layer);

  std::int64_t parameter_count() const;
};

}  // namespace ml::supervised
