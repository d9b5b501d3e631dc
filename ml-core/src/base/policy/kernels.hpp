#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// The inner loops of a Policy, for the widest vectors that this CPU has.
namespace ml::policy_kernels {

inline constexpr std::size_t kBlock = 64;

// One value for each of kBlock neighbouring outputs.
template <class T>
struct alignas(64) Block {
  std::array<T, kBlock> values{};
};

// An input that is not 0. After a ReLU about half are, and their weights need not be read.
struct Input {
  int index = 0;
  float value = 0;
};

// What a block's sums are multiplied by, and what is then added.
struct Epilogue {
  Block<float> step;
  Block<float> bias;
};

// Each output adds its terms in the order of the inputs, whatever the width of the vectors.
// weight: [epilogue.size(), input_count]; output: [epilogue.size() * kBlock]
void multiply(const Block<float>* weight, int input_count, std::span<const Epilogue> epilogue,
              std::span<const Input> inputs, float* output);
void multiply(const Block<std::int8_t>* weight, int input_count, std::span<const Epilogue> epilogue,
              std::span<const Input> inputs, float* output);

// For each row of `logits`, the mean of `support` under softmax(row + shift).
//
// Rows are `atoms` long, but all three arrays are read up to kBlock further. There `shift` must be
// minus infinity, `support` 0 and `logits` finite.
void expectations(const float* logits, std::size_t atoms, const float* shift, const float* support,
                  std::span<float> means);

}  // namespace ml::policy_kernels
