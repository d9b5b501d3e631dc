#include "infra/prediction/state_file.hpp"

#include <span>

#include <ml/base/storage/checkpoint.hpp>
#include <ml/runtime/keys.hpp>

namespace ml {

std::filesystem::path state_file(const std::filesystem::path& folder, const std::string& name) {
  return folder / (runtime::sha256_of(name) + ".safetensors");
}

Result<std::optional<StoredState>> read_state_file(const std::filesystem::path& file) {
  if (std::error_code failure; !std::filesystem::exists(file, failure) && !failure)
    return std::nullopt;
  ML_ASSIGN_OR_RETURN(Checkpoint saved, load_checkpoint(file));
  const std::vector<std::byte>& bytes = saved.tensors["trader"].bytes;
  return StoredState{{reinterpret_cast<const char*>(bytes.data()), bytes.size()}, saved.metadata};
}

Status write_state_file(const std::filesystem::path& file, const StoredState& state) {
  const auto bytes = std::as_bytes(std::span(state.trader));
  return save_checkpoint(
      {{{"trader", {DType::kU8, {std::ssize(bytes)}, {bytes.begin(), bytes.end()}}}}, state.notes},
      file);
}

}  // namespace ml
