#include <ml/infra/calibrate.hpp>

#include <memory>

#include <ml/infra/catalog.hpp>

#include "command.hpp"

namespace ml::cli {
namespace {

Result<Calibration> run(const CalibrationOptions& options, const Call& call) {
  ML_ASSIGN_OR_RETURN(Calibration result, calibrate(call.settings, default_catalog(), options));
  for (const std::string& warning : result.warnings) call.console.warning(warning);
  return result;
}

}  // namespace

Command calibrate_command() {
  const auto own = std::make_shared<CalibrationOptions>();
  return {.name = "calibrate",
          .help = "Compare the fills that bars give with those of a replay of quotes",
          .examples =
              {"mltrade calibrate ticks/ --symbol IBM --set data.interval=10s",
               "mltrade calibrate bars.csv --quotes quotes.csv --trades trades.csv --units 100"},
          .flags = data_flags(
              {quotes_flag(),
               trades_flag(),
               {"--units", "N", &own->units,
                "The size of each order (default: a full position, within the volume cap)"},
               {"--orders", "FILE", &own->orders.path, "Write every order to this new file"},
               {"--force", "", &own->orders.replace, "Replace the file in --orders"},
               json_flag()}),
          .run = [own](const Call& call) { return call.format(run(*own, call)); },
          .may_use_gpu = false};
}

}  // namespace ml::cli
