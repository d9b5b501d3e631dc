#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ml/base/detail/state_archive.hpp>
#include <ml/base/status.hpp>

// A trader's state is a mark, its format, its kind, the trader's own fields, and a checksum.
namespace ml::runtime {

inline constexpr std::uint64_t kStateVersion = 2;

// To be written to, and then given to sealed().
StateArchive begin_state(std::uint64_t kind);
std::string sealed(StateArchive archive);

struct OpenState {
  StateArchive archive;  // at the trader's own fields
  std::uint64_t version = 0;

  // After the last of them.
  Status check_read_whole() const;
};

Result<OpenState> open_state(std::string_view state, std::uint64_t kind);

Status cannot_restore(std::string_view why);

}  // namespace ml::runtime
