#pragma once

#include <array>
#include <cstdint>

#include <ml/core/device/workgroup.hpp>
#include <ml/core/tensor/detail/operand.hpp>

// The element-wise work around a network's matrix products.
namespace ml {

// The places of PlacedLayer, counted in quads but for `noise`.
struct LayerTable {
  struct Entry {
    int means;
    int sigmas;  // negative for a plain layer
    int noise;
    int inputs;     // padded; this row holds the bias
    int row_quads;  // padded outputs / 4
    int slices;     // of its gradient
  };
  std::array<Entry, 32> entries;
  int count;

  ML_HOST_DEVICE const Entry& containing(int quad) const {
    int index = count - 1;
    while (quad < entries[index].means) --index;
    return entries[index];
  }
};

// What multiplies the sigmas that belong to this quad of means.
ML_HOST_DEVICE inline Quad<float> noise_of(const LayerTable::Entry& layer, int quad,
                                           const float* noise) {
  const int row = (quad - layer.means) / layer.row_quads;
  const int column = (quad - layer.means) % layer.row_quads;
  const float* own = noise + layer.noise;
  const float input_noise = row < layer.inputs ? own[row] : 1.0F;
  Quad<float> product = reinterpret_cast<const Quad<float>*>(own + layer.inputs)[column];
  for (float& value : product.at) value *= input_noise;
  return product;
}

// Writes each pass's noisy weights and padded input in the precision of the products.
// An item is a quad in every pass: first those of the weights, and then those of the input.
struct PrepareOperands {
  struct Source {
    const Quad<float>* parameters;
    const float* noise;
    const float* input;

    bool has_weights_of(const Source& other) const {
      return parameters == other.parameters && noise == other.noise;
    }
  };
  static constexpr int kMaxPasses = 4;

  LayerTable layers;
  std::array<Source, kMaxPasses> sources;
  int passes;
  int weight_quads;
  int input_quads;
  int inputs;  // in a row, without padding
  Operand weights;
  Operand input;

  ML_HOST_DEVICE void operator()(int quad) const {
    if (quad < weight_quads) return write_weights(quad);
    const int at = quad - weight_quads;
    for (int pass = 0; pass < passes; ++pass) {
      input.store((pass * input_quads) + at, padded_input(sources[pass], at));
    }
  }

  // All loads come before their use, so that a GPU waits for memory once.
  ML_HOST_DEVICE void write_weights(int quad) const {
    const LayerTable::Entry& layer = layers.containing(quad);
    const bool is_noisy = layer.sigmas >= 0;
    std::array<Quad<float>, kMaxPasses> means{};
    std::array<Quad<float>, kMaxPasses> sigmas{};
    ML_UNROLL(4)
    for (int pass = 0; pass < kMaxPasses; ++pass) {
      const Quad<float>* parameters = sources[pass].parameters;
      if (pass < passes) means[pass] = parameters[quad];
      if (pass < passes && is_noisy) sigmas[pass] = parameters[layer.sigmas + quad - layer.means];
    }
    ML_UNROLL(4)
    for (int pass = 0; pass < kMaxPasses; ++pass) {
      if (pass >= passes) break;
      if (is_noisy) {
        const Quad<float> noise = noise_of(layer, quad, sources[pass].noise);
        for (int i = 0; i < 4; ++i) means[pass].at[i] += sigmas[pass].at[i] * noise.at[i];
      }
      weights.store((pass * weight_quads) + quad, means[pass]);
    }
  }

  ML_HOST_DEVICE Quad<float> padded_input(const Source& source, int quad) const {
    if (inputs % 8 == 0 &&
        reinterpret_cast<std::uintptr_t>(source.input) % sizeof(Quad<float>) == 0) {
      return reinterpret_cast<const Quad<float>*>(source.input)[quad];
    }
    const int row = 4 * quad / padded_width(inputs);
    const int column = 4 * quad % padded_width(inputs);
    Quad<float> values{};
    for (int i = 0; i < 4; ++i) {
      if (column + i < inputs) values.at[i] = source.input[(row * inputs) + column + i];
    }
    return values;
  }
};

// Adds up the noisy weights' gradient over the slices of the batch, in their order. That is the
// gradient of the means, and times the noise it is that of the sigmas. An item is a quad of means.
struct CollectGradient {
  LayerTable layers;
  Operand slices;  // [the most that a layer has, weight_quads]
  int weight_quads;
  const float* noise;
  bool accumulate;
  Quad<float>* gradient;

  // Returns the sum of the squares of what it wrote.
  ML_HOST_DEVICE float operator()(int quad) const {
    const LayerTable::Entry& layer = layers.containing(quad);
    Quad<float> product = layer.sigmas < 0 ? Quad<float>{} : noise_of(layer, quad, noise);
    Quad<float> sum{};
    if (slices.precision == Precision::kFp32) {
      add_slices<float, 16>(sum, quad, 0, layer.slices);
    } else if (slices.precision == Precision::kBf16) {
      add_slices<c10::BFloat16, 32>(sum, quad, 0, layer.slices);
    } else {
      add_slices<c10::Half, 32>(sum, quad, 0, layer.slices);
    }
    if (layer.sigmas < 0) return write(quad, sum);
    for (int i = 0; i < 4; ++i) product.at[i] *= sum.at[i];
    return write(layer.sigmas + quad - layer.means, product) + write(quad, sum);
  }

  // The loads of a lot come before their use, so that a GPU waits for memory once.
  template <class T, int kLot>
  ML_HOST_DEVICE void add_slices(Quad<float>& sum, int quad, int first, int end) const {
    const Quad<T>* const own = static_cast<const Quad<T>*>(slices.data) + quad;
    ML_UNROLL(1)
    for (; first + kLot <= end; first += kLot) {
      std::array<Quad<T>, kLot> parts{};
      for (int i = 0; i < kLot; ++i) parts[i] = own[std::int64_t{first + i} * weight_quads];
      for (const Quad<T>& part : parts) add(sum, part);
    }
    if constexpr (kLot > 1) add_slices<T, kLot / 2>(sum, quad, first, end);
  }

  ML_HOST_DEVICE float write(int quad, Quad<float> values) const {
    if (accumulate) add(values, gradient[quad]);
    gradient[quad] = values;
    float squares = 0;
    for (const float value : values.at) squares += value * value;
    return squares;
  }

  template <class T>
  ML_HOST_DEVICE static void add(Quad<float>& sum, Quad<T> values) {
    for (int i = 0; i < 4; ++i) sum.at[i] += static_cast<float>(values.at[i]);
  }
};

}  // namespace ml
