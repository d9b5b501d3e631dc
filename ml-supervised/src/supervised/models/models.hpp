#pragma once

#include <ml/base/options.hpp>
#include <ml/supervised/models.hpp>

#include "supervised/network/blueprint.hpp"

// Each model's file has its options and its layers. Sizes that clash are a configuration error.
namespace ml::supervised {

// Declares options under a model's name.
struct ModelKeys {
  OptionSet& set;
  std::string_view name;

  template <class Field>
  Option& add(std::string_view key, Field& field, std::string_view help) const {
    return set.add(concat(name, ".", key), field, help);
  }
};

void declare(const ModelKeys& keys, Mamba2& model);
void declare(const ModelKeys& keys, GatedDeltaNet& model);
void declare(const ModelKeys& keys, Tft& model);
void declare(const ModelKeys& keys, PatchTst& model);
void declare(const ModelKeys& keys, ITransformer& model);
void declare(const ModelKeys& keys, Xlstm& model);
void declare(const ModelKeys& keys, Cfc& model);
void declare(const ModelKeys& keys, Kan& model);
void declare(const ModelKeys& keys, Tcn& model);
void declare(const ModelKeys& keys, DLinear& model);

Status build(Blueprint& make, const Mamba2& model);
Status build(Blueprint& make, const GatedDeltaNet& model);
Status build(Blueprint& make, const Tft& model);
Status build(Blueprint& make, const PatchTst& model);
Status build(Blueprint& make, const ITransformer& model);
Status build(Blueprint& make, const Xlstm& model);
Status build(Blueprint& make, const Cfc& model);
Status build(Blueprint& make, const Kan& model);
Status build(Blueprint& make, const Tcn& model);
Status build(Blueprint& make, const DLinear& model);

}  // namespace ml::supervised
