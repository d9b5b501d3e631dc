#pragma once

#include <optional>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/core/nn/network.hpp>
#include <ml/dqn/learner/kinds.hpp>

namespace ml::dqn {

// The options that shape a Q-network, with none left to be fitted.
struct QShape {
  int observation_size = 0;
  std::vector<int> branches;
  std::vector<int> trunk;
  int stream_width = 0;
  int points = 0;  // of an action's value: atoms, quantiles, or 1
  float value_range = 0;
  Head head = Head::kCategorical;
  float cvar = 1;
  bool dueling = true;
  bool noisy = true;
  bool by_regime = false;
  bool scale_trunk_gradient = false;

  int streams() const { return static_cast<int>(branches.size()) + (dueling ? 1 : 0); }
};

// The branching dueling network (Tavakoli et al., 2018) in ATen: a trunk, one layer that holds the
// value stream and each branch's stream side by side, and a last layer on each stream. For IQN
// (Dabney et al., 2018) an embedding of each quantile's level multiplies the trunk's output.
class QNetwork {
 public:
  static constexpr int kCosines = 64;  // of a level, for IQN's embedding

  static Result<QNetwork> create(QShape shape);

  const QShape& shape() const { return shape_; }
  const Network& layers() const { return layers_; }  // the embedding's parameters follow theirs
  std::int64_t parameter_size() const {
    return layers_.parameter_size() + (embedding_ ? embedding_->parameter_size() : 0);
  }

  at::Tensor initialize(Random random) const;
  at::Tensor initialize_near_zero(Random random) const;  // which differs only for C51

  struct Input {
    at::Tensor parameters;
    at::Tensor state;   // [rows, observation_size]
    at::Tensor regime;  // [rows]
    at::Tensor noise;   // undefined turns it off
    Precision precision = Precision::kFp32;
  };

  // [rows, actions, points] for each branch, after dueling: C51's logits, or else values.
  // IQN's are at `levels`, [rows, points].
  std::vector<at::Tensor> outputs(const Input& input, const at::Tensor& levels = {},
                                  const Network::Hook& watch = {}) const;

  // [rows, actions of all branches]: what a greedy action maximises, the mean or the CVaR.
  at::Tensor scores(const Input& input, const Network::Hook& watch = {}) const;

  // C51's atoms, and the levels of QR's quantiles.
  at::Tensor support(const at::TensorOptions& options) const;
  at::Tensor midpoints(const at::TensorOptions& options) const;

  // It gives the same scores. Those of quantiles are linear in them, so they fold into one output.
  Policy policy(const at::Tensor& parameters) const;

 private:
  QNetwork(QShape shape, Network layers);

  at::Tensor embed(const at::Tensor& parameters, const at::Tensor& levels,
                   Precision precision) const;
  at::Tensor quantile_weights(const at::TensorOptions& options) const;

  QShape shape_;
  Network layers_;
  std::optional<Network> embedding_;
};

// [rows, branches]: the best legal action of each branch.
at::Tensor greedy(const at::Tensor& scores, const at::Tensor& mask,
                  const std::vector<int>& branches);

}  // namespace ml::dqn
