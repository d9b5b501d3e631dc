#pragma once

// CategoricalHead's exponentials in a CPU's vectors. A compiler does not
// vectorise them by itself, as it may not reorder a sum.
namespace ml::dqn::vectors {

inline constexpr int kMinAtoms = 8;

// Writes the probabilities, and returns what turns a logit into a log-probability when added.
float softmax(const float* logits, int atoms, float* probabilities);

// The mean under those probabilities, counted in atoms from the lowest.
float mean_atom(const float* logits, int atoms);

}  // namespace ml::dqn::vectors
