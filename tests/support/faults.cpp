// For LD_PRELOAD. It locks as NFS does, and kills the process at the rename KILL_AT_RENAME.
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int rename(const char* from, const char* to) noexcept {
  static std::atomic<int> renames = 0;
  const char* fatal = std::getenv("KILL_AT_RENAME");
  if (fatal != nullptr && std::to_string(++renames) == fatal) std::raise(SIGKILL);
  return reinterpret_cast<decltype(&rename)>(dlsym(RTLD_NEXT, "rename"))(from, to);
}

extern "C" int flock(int descriptor, int how) noexcept {
  if ((static_cast<unsigned>(how) & LOCK_EX) != 0 &&
      (static_cast<unsigned>(fcntl(descriptor, F_GETFL)) & O_ACCMODE) == O_RDONLY) {
    errno = EBADF;
    return -1;
  }
  return reinterpret_cast<int (*)(int, int)>(dlsym(RTLD_NEXT, "flock"))(descriptor, how);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
