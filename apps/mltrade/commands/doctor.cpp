#include <ml/infra/doctor.hpp>

#include "commands/commands.hpp"

namespace ml::cli {

Command doctor_command() {
  return {.name = "doctor",
          .help = "Show versions, devices and memory, and try which paths can run",
          .examples = {"mltrade doctor", "mltrade doctor --json"},
          .flags = {json_flag()},
          .run = [](const Call& call) { return call.shown(Result<DoctorReport>(doctor())); }};
}

}  // namespace ml::cli
