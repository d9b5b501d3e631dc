#pragma once

#include <cstdint>

// The vector code of TiledNetwork, for the best instruction set that the processor has. Each result
// is summed in one order, whatever the width of a vector. Strides count numbers.
namespace ml::cpu {

// The right side of a product is read in panels of this many columns.
inline constexpr int kPanel = 16;

// A product works on this many rows at once, and is fastest for a multiple of it.
inline constexpr int kRowsAtOnce = 6;

// result [rows, columns] from left [rows, depth] times right [depth, columns].
struct Multiplication {
  enum class Finish : std::uint8_t {
    kStore,
    kAdd,       // to what is there
    kBias,      // adds the row of `right` that follows its last
    kBiasRelu,  // the same, and then a ReLU
    kGate,      // 0 where `gate`, which is laid out like the result, is not positive
  };
  struct Left {
    const float* data;
    std::int64_t row_stride;
    std::int64_t column_stride;
  };
  // Its last panel is read whole.
  struct Right {
    const float* data;
    std::int64_t row_stride;
    std::int64_t panel_stride;
  };

  int rows;
  int depth;
  int columns;  // a multiple of 8
  Left left;
  Right right;
  Finish finish;
  float* result;
  std::int64_t result_stride;
  const float* gate = nullptr;
};

void multiply(const Multiplication& product);

// Some rows of a layer's matrix, which is laid out as PlacedLayer says.
struct LayerRows {
  int inputs;   // padded; this row holds the bias
  int columns;  // padded
  int first;
  int count;
  const float* noise;  // the layer's own, or null for a plain one

  float input_noise(int row) const { return row < inputs ? noise[row] : 1.0F; }
};

// Writes the rows' weights, with their noise, into `panels`: [panels, inputs + 1, kPanel].
void pack(const LayerRows& rows, const float* means, const float* sigmas, float* panels);

// From those, writes the panel of the transposed matrix that the rows make up, times `scale`:
// [columns, kPanel].
void transpose(const LayerRows& rows, const float* panels, float scale, float* panel);

// The gradient of the noisy weights in some columns of those rows.
struct GradientBlock {
  int first_column;
  int columns;
  const float* values;  // [rows, columns]
};

// It is also the gradient of the means, and times the noise it is that of the sigmas.
void collect(const LayerRows& rows, const GradientBlock& block, bool accumulate, float* means,
             float* sigmas);

}  // namespace ml::cpu
