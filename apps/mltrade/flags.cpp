#include "command.hpp"

namespace ml::cli {
namespace {

using Key = Flag::Key;

Flag config_flag(const char* name, const char* type) {
  return {name, type, Flag::Shared::kConfig, "A YAML file; --set and the flags beat it"};
}

Flags joined(Flags flags, const Flags& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  flags.push_back(set_flag());
  return flags;
}

}  // namespace

Flag set_flag() {
  return {"--set", "KEY=VALUE", Flag::Shared::kSet,
          "Any key that `mltrade options` lists; repeatable"};
}

Flag json_flag() {
  return {"--json", "", Flag::Shared::kJson, "Print the result as one JSON object"};
}

Flag symbol_flag() {
  return {"--symbol", "NAME", Key{"data.symbol"}, "Which one, where the file holds several"};
}

Flag symbols_flag() {
  return {"--symbols", "LIST", Key{"data.symbols"}, "A portfolio of these, such as A,B, or of all"};
}

Flag prior_trials_flag() {
  return {"--prior-trials", "N", Key{"test.prior_trials"},
          "Looks at the same bars that mltrade has no record of"};
}

Flag quotes_flag() {
  return {"--quotes", "FILE", Key{"replay.quotes"},
          "Best bids and asks, on which the orders are replayed"};
}

Flag trades_flag() {
  return {"--trades", "FILE", Key{"replay.trades"}, "The trades, unless they are among the quotes"};
}

Flags data_flags(const Flags& more) {
  return joined({{"FILE,--data", "FILE", Key{"data.file"},
                  "A file, a folder, a pattern in quotes, or - for standard input", true},
                 symbol_flag(),
                 symbols_flag(),
                 config_flag("--config", "FILE")},
                more);
}

Flags training_flags(const Flags& more) {
  return joined(
      {config_flag("CONFIG", ""),
       {"--data", "FILE", Key{"data.file"}, "Bars to learn from (default: a synthetic market)"},
       symbol_flag(),
       symbols_flag(),
       {"--model", "NAME", Key{"model"},
        "What to train: dqn (default), ppo, or any in `mltrade options`"},
       {"--env", "NAME", Key{"env.name"}, "market (default), cartpole or acrobot"},
       {"--device", "NAME", Key{"device"}, "auto (default), cpu, cuda or cuda:N"},
       {"--path", "NAME", Key{"path"}, "auto (default), reference, graph or fused"},
       {"--steps", "N", Key{"steps"}, "Transitions, or a forecaster's updates"},
       {"--seed", "N", Key{"seed"}, "Decides every random draw (default: 0)"}},
      more);
}

}  // namespace ml::cli
