// The commands that describe mltrade and the machine.
#include <ml/infra/catalog.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/doctor.hpp>

#include "command.hpp"

namespace ml::cli {

Command options_command() {
  return {.name = "options",
          .help = "List every configuration key, as Markdown",
          .examples = {"mltrade options | grep costs"},
          .run = [](const Call&) { return options_reference(default_catalog()); },
          .may_use_gpu = false};
}

Command doctor_command() {
  return {.name = "doctor",
          .help = "Show versions, devices and memory, and try which paths can run",
          .examples = {"mltrade doctor", "mltrade doctor --json"},
          .flags = {json_flag()},
          .run = [](const Call& call) { return call.format(Result<DoctorReport>(doctor())); }};
}

}  // namespace ml::cli
