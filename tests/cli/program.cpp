#include "cli/program.hpp"

#include <array>
#include <cstdlib>
#include <future>
#include <stdexcept>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ml::test {

nlohmann::json Outcome::json() const {
  if (exit_code != 0) throw std::runtime_error("exit " + std::to_string(exit_code) + ": " + err);
  return nlohmann::json::parse(out);
}

Outcome Program::spawn(const Words& arguments, const Words& variables,
                       const std::string& err) const {
  Words words = {"env", "--chdir", dir_.path()};
  words.insert(words.end(), variables.begin(), variables.end());
  words.push_back(std::filesystem::read_symlink("/proc/self/exe").replace_filename(name_));
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  const std::filesystem::path out = streams_.path() / "out";
  constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), kFlags, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), kFlags, 0600);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (failure != 0 || waitpid(child, &status, 0) != child) throw std::runtime_error("cannot run");
  return {.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
          .out = read_text(out)};
}

Outcome Program::run(const Words& arguments, const Words& variables) const {
  const std::filesystem::path err = streams_.path() / "err";
  Outcome outcome = spawn(arguments, variables, err);
  outcome.err = read_text(err);
  return outcome;
}

Outcome Program::run_on_terminal(const Words& arguments, const Words& variables) const {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (screen < 0 || unlockpt(screen) != 0) throw std::runtime_error("cannot open a terminal");
  const std::string terminal = ptsname(screen);
  // Reading ends when the last writer has closed, so hold one open until the program is done.
  const int writer = open(terminal.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
  auto shown = std::async(std::launch::async, [screen] {
    std::string text;
    std::array<char, 4096> chunk{};
    for (ssize_t size = 0; (size = read(screen, chunk.data(), chunk.size())) > 0;) {
      text.append(chunk.data(), size);
    }
    return text;
  });
  Outcome outcome = spawn(arguments, variables, terminal);
  close(writer);
  outcome.err = shown.get();
  close(screen);
  return outcome;
}

}  // namespace ml::test
