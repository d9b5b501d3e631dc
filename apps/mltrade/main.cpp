#include <iostream>
#include <string>

#include <malloc.h>

#include <ml/core/device/guarded.hpp>

#include "command.hpp"
#include "signals.hpp"

namespace ml::cli {
namespace {

// At first glibc gives freed tensors' memory back at once, and to fault it in again takes a quarter
// of a forecaster's time on a CPU. These are the highest values to which it raises both by itself.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

Status run(int argc, const char* const* argv, Console& console) {
  const std::vector<Command> commands = {
      train_command(),     evaluate_command(),    backtest_command(), compare_command(),
      calibrate_command(), walkforward_command(), tune_command(),     export_command(),
      predict_command(),   models_command(),      serve_command(),    inspect_command(),
      init_command(),      features_command(),    options_command(),  doctor_command(),
  };
  ML_ASSIGN_OR_RETURN(const std::string output, dispatch(commands, argc, argv, console));
  console.end_bar();
  if (std::cout << output << std::flush) return ok();
  return error(ErrorKind::kOther, "cannot write the result to standard output");
}

}  // namespace
}  // namespace ml::cli

int main(int argc, char** argv) {
  ml::cli::keep_freed_memory();
  ml::cli::Console console;
  const ml::Status status = ml::guarded([&] { return ml::cli::run(argc, argv, console); });
  if (status.ok()) return 0;
  console.error(ml::message_of(status));
  const ml::ErrorKind kind = ml::kind_of(status);
  return kind == ml::ErrorKind::kStopped ? ml::cli::StopSignals::exit_code() : ml::exit_code(kind);
}
