#include "runtime/saved_state.hpp"

#include <array>
#include <cstring>
#include <span>

#include <ml/base/random.hpp>
#include <ml/runtime/bar_feed.hpp>

namespace ml::runtime {
namespace {

constexpr std::uint64_t kStateMark = 0x6574617473746c6dULL;  // "mltstate"

std::uint64_t checksum(std::span<const std::uint64_t> words) {
  std::uint64_t sum = 0;
  for (const std::uint64_t word : words) sum = splitmix64(sum ^ word);
  return sum;
}

}  // namespace

Status cannot_restore(std::string_view why) {
  return error(ErrorKind::kCheckpoint, "cannot restore the state: ", why);
}

StateArchive begin_state(std::uint64_t kind) {
  std::array head = {kStateMark, kStateVersion, kind};
  StateArchive archive;
  archive(head);
  return archive;
}

std::string sealed(StateArchive archive) {
  std::uint64_t sum = checksum(archive.words());
  archive(sum);
  return archive.bytes();
}

Status OpenState::check_read_whole() const {
  return archive.was_read_whole() ? ok() : cannot_restore("it is damaged");
}

Result<OpenState> open_state(std::string_view state, std::uint64_t kind) {
  std::array<std::uint64_t, 3> head{};
  std::vector<std::uint64_t> words(state.size() / sizeof head[0]);
  if (words.size() <= head.size() || state.size() % sizeof head[0] != 0)
    return cannot_restore("it is damaged");
  std::memcpy(words.data(), state.data(), state.size());
  if (words[0] == kStateMark && (words[1] < 1 || words[1] > kStateVersion)) {
    return cannot_restore(
        concat("it has format ", words[1], ", and this build reads format ", kStateVersion));
  }
  const std::uint64_t sum = words.back();
  words.pop_back();
  if (words[0] != kStateMark || sum != checksum(words)) return cannot_restore("it is damaged");
  if (words[2] != kind) return cannot_restore(concat("its model and this one ", kOtherKind));
  StateArchive archive(std::move(words));
  archive(head);
  return OpenState{std::move(archive), head[1]};
}

}  // namespace ml::runtime
