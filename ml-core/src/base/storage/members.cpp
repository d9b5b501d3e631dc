#include <ml/base/storage/members.hpp>

#include <string>

#include <absl/strings/numbers.h>

namespace ml {
namespace {

constexpr const char* kSizeKey = "ensemble.size";
constexpr std::string_view kMemberPrefix = "member.";

std::string prefix_of(std::size_t member) { return concat(kMemberPrefix, member, "."); }

template <class Map>
void copy_under(const std::string& prefix, const Map& from, Map& to) {
  for (auto at = from.lower_bound(prefix); at != from.end() && at->first.starts_with(prefix); ++at)
    to[at->first.substr(prefix.size())] = at->second;
}

}  // namespace

Checkpoint join_members(std::span<const Checkpoint> members) {
  if (members.size() == 1) return members.front();
  Checkpoint all{.metadata = members.front().metadata};
  for (std::size_t member = 0; member < members.size(); ++member) {
    const std::string prefix = prefix_of(member);
    for (const auto& [name, tensor] : members[member].tensors) all.tensors[prefix + name] = tensor;
    for (const auto& [key, value] : members[member].metadata) {
      const auto shared = all.metadata.find(key);
      if (shared == all.metadata.end() || shared->second != value)
        all.metadata[prefix + key] = value;
    }
  }
  all.metadata[kSizeKey] = concat(members.size());
  return all;
}

bool is_ensemble(const Checkpoint& checkpoint) { return checkpoint.metadata.contains(kSizeKey); }

Result<std::vector<Checkpoint>> members_of(const Checkpoint& checkpoint) {
  if (!is_ensemble(checkpoint)) return std::vector{checkpoint};
  int size = 0;
  if (!absl::SimpleAtoi(checkpoint.metadata.at(kSizeKey), &size) || size < 2 ||
      size > kMaxMembers) {
    return error(ErrorKind::kCheckpoint, "its ", kSizeKey, " is not from 2 to ", kMaxMembers);
  }
  Checkpoint shared{.metadata = checkpoint.metadata};
  std::erase_if(shared.metadata, [](const auto& entry) {
    return entry.first == kSizeKey || entry.first.starts_with(kMemberPrefix);
  });
  std::vector members(size, shared);
  for (int member = 0; member < size; ++member) {
    copy_under(prefix_of(member), checkpoint.metadata, members[member].metadata);
    copy_under(prefix_of(member), checkpoint.tensors, members[member].tensors);
  }
  return members;
}

}  // namespace ml
