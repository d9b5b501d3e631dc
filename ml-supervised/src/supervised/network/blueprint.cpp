#include "supervised/network/blueprint.hpp"

#include <utility>

#include <ATen/ATen.h>

namespace ml::supervised {

at::Tensor StateSlot::read(const at::Tensor& x, const Pass& pass) const {
  if (pass.memory != nullptr) return pass.memory->at(index);
  Sizes all = sizes;
  all.insert(all.begin(), x.size(0));
  return at::zeros(all, x.options());
}

void StateSlot::write(const at::Tensor& value, const Pass& pass) const {
  if (pass.memory != nullptr) pass.memory->at(index).copy_(value);
}

Init uniform_init(double bound) {
  return [bound](const at::Tensor& unit) { return (2 * unit - 1) * bound; };
}

Init constant_init(double value) {
  return [value](const at::Tensor& unit) { return at::full_like(unit, value); };
}

std::int64_t Blueprint::Entry::count() const { return c10::multiply_integers(sizes); }

at::Tensor Blueprint::parameter(std::string_view name, Sizes sizes, Init init) {
  parameters.push_back(
      {concat(layers.size(), ".", name), std::move(sizes), std::move(init), at::empty({0})});
  return parameters.back().tensor;
}

at::Tensor Blueprint::statistic(std::string_view name, Sizes sizes, Init init) {
  statistics.push_back(
      {concat(layers.size(), ".", name), std::move(sizes), std::move(init), at::empty({0})});
  return statistics.back().tensor;
}

StateSlot Blueprint::slot(Sizes sizes) {
  slots.push_back({slots.size(), std::move(sizes)});
  return slots.back();
}

void Blueprint::count_activations(double numbers_for_token) {
  activations.back() += numbers_for_token * static_cast<double>(tokens);
}

void Blueprint::add(Layer layer) {
  layers.push_back(std::move(layer));
  activations.push_back(0);
}

std::int64_t Blueprint::parameter_count() const {
  std::int64_t count = 0;
  for (const Entry& entry : parameters) count += entry.count();
  return count;
}

}  // namespace ml::supervised
