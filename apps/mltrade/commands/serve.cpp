#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>

#include <ml/infra/serving/server.hpp>

#include "bundle_arguments.hpp"
#include "command.hpp"
#include "signals.hpp"

namespace ml::cli {
namespace {

struct ServeArguments {
  EnsembleArguments ensemble;
  RegistryArguments store;
  ServerOptions options;
  StateArguments state;
  std::optional<double> max_age_s;
};

Result<std::string> run(const ServeArguments& arguments, const Call& call) {
  ServerOptions options = arguments.options;
  options.bundles = arguments.ensemble.bundles;
  options.registry = arguments.store.registry;
  ML_ASSIGN_OR_RETURN(options.trusted, arguments.store.trusted());
  ML_ASSIGN_OR_RETURN(options.trader, arguments.ensemble.options(call.settings));
  options.trader.max_age_s = arguments.max_age_s;
  options.state_folder = arguments.state.chosen();
  if (const char* token = std::getenv("MLTRADE_TOKEN")) options.token = token;
  std::mutex console;
  options.on_note = [&](const std::string& text) {
    const std::scoped_lock lock(console);
    call.console.note(text);
  };

  const StopSignals signals;
  ML_ASSIGN_OR_RETURN(const auto server, Server::start(options));
  options.on_note(concat("serving on port ", server->port(), " of ", options.address,
                         ", with the audit log in ", options.audit_log.string()));
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any().wait(lock, signals.token(), [] { return false; });
  return "";
}

}  // namespace

Command serve_command() {
  const auto own = std::make_shared<ServeArguments>();
  return {.name = "serve",
          .help = "Answer bars with decisions over HTTP",
          .examples = {"mltrade serve bundles/a --port 8080",
                       "MLTRADE_TOKEN=$(cat token) mltrade serve es --address 0.0.0.0",
                       "mltrade serve es --set instrument.lot=1 --set account.max_drawdown=0.1"},
          .flags = own->store.flags(own->state.flags(own->ensemble.flags(
              {{"--port", "N", &own->options.port, "Default: 8080; 0 takes a free one"},
               {"--address", "IP", &own->options.address,
                "Default: 127.0.0.1; any other needs MLTRADE_TOKEN"},
               {"--audit", "FILE", &own->options.audit_log,
                "Where decisions are logged (default: decisions.jsonl)"},
               {"--set", "KEY=VALUE", Flag::Shared::kSet,
                "A limit in place of the model's: instrument.tick or lot, or account.leverage, "
                "max_position, max_drawdown, max_daily_loss, rearm_days or allow_short"},
               {"--max-age", "SECONDS", &own->max_age_s,
                "Refuse a bar that ended longer ago (default: any age)"},
               {"--max-instruments", "N", &own->options.max_instruments, "Default: 4096"},
               {"--max-connections", "N", &own->options.max_connections,
                "Default: 512; beyond that the slowest make room"}}))),
          .run = [own](const Call& call) { return run(*own, call); },
          .may_use_gpu = false};
}

}  // namespace ml::cli
