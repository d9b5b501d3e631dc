#include <ml/core/tensor/state.hpp>

#include <algorithm>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/safety/checks.hpp>
#include <ml/core/tensor/ops.hpp>

namespace ml {
namespace {

struct Entry {
  std::string name;
  at::Tensor tensor;
  State::Role role;
  PartNames parts;

  bool is_saved() const { return role != State::Role::kScratch; }
};

template <class... Parts>
Status mismatch(const Parts&... parts) {
  return error(ErrorKind::kCheckpoint, "the checkpoint does not fit this trainer: ", parts...);
}

Status check_fit(const std::vector<Entry>& entries, const Checkpoint& checkpoint) {
  for (const Entry& entry : entries) {
    if (!entry.is_saved()) continue;
    const auto stored = checkpoint.tensors.find(entry.name);
    if (stored == checkpoint.tensors.end()) return mismatch("it has no '", entry.name, "'");
    const at::Tensor view = view_of(stored->second);
    if (view.sizes() != entry.tensor.sizes() || view.dtype() != entry.tensor.dtype()) {
      return mismatch("its '", entry.name, "' is ", view.dtype(), " ", view.sizes(), ", not ",
                      entry.tensor.dtype(), " ", entry.tensor.sizes());
    }
  }
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (std::ranges::find(entries, name, &Entry::name) == entries.end()) {
      return mismatch("it also has '", name, "'");
    }
  }
  return ok();
}

Status check_entry(const Entry& entry) {
  Status whole = ml::check_finite(entry.tensor, entry.name);
  if (whole.ok() || !entry.parts) return whole;
  for (const auto& [part, view] : entry.parts(entry.tensor)) {
    ML_RETURN_IF_ERROR(ml::check_finite(view, concat(entry.name, "/", part)));
  }
  return whole;
}

}  // namespace

struct State::Entries {
  std::vector<Entry> tensors;
  OptionSet fields;
};

State::State() : entries_(std::make_shared<Entries>()) {}

OptionSet& State::fields() const { return entries_->fields; }

void State::add(std::string_view name, const at::Tensor& tensor, Role role, PartNames parts) {
  std::vector<Entry>& tensors = entries_->tensors;
  std::string full = prefix_ + std::string(name);
  TORCH_CHECK(std::ranges::find(tensors, full, &Entry::name) == tensors.end(), "State: '", full,
              "' was added twice");
  tensors.push_back({std::move(full), tensor.detach(), role, std::move(parts)});
}

std::int64_t State::bytes() const {
  std::int64_t bytes = 0;
  for (const Entry& entry : entries_->tensors) {
    if (entry.is_saved()) bytes += static_cast<std::int64_t>(entry.tensor.nbytes());
  }
  return bytes;
}

void State::save(Checkpoint& checkpoint) const {
  for (const Entry& entry : entries_->tensors) {
    if (entry.is_saved()) copy_to_host(entry.tensor, checkpoint.tensors[entry.name]);
  }
  for (const Option& field : fields()) checkpoint.metadata[field.key()] = field.text();
}

Status State::restore(const Checkpoint& checkpoint) const {
  return guarded([&]() -> Status {
    ML_RETURN_IF_ERROR(check_fit(entries_->tensors, checkpoint));
    for (const Option& field : fields()) {
      const auto stored = checkpoint.metadata.find(field.key());
      if (stored == checkpoint.metadata.end() || !fields().set(field.key(), stored->second).ok()) {
        return mismatch("it has no valid '", field.key(), "'");
      }
    }
    for (const Entry& entry : entries_->tensors) {
      if (entry.is_saved()) entry.tensor.copy_(view_of(checkpoint.tensors.at(entry.name)));
    }
    return ok();
  });
}

Status State::check_finite(Role role) const {
  for (const Entry& entry : entries_->tensors) {
    const bool is_asked = role == Role::kSaved ? entry.is_saved() : entry.role == role;
    if (is_asked) ML_RETURN_IF_ERROR(check_entry(entry));
  }
  return ok();
}

}  // namespace ml
