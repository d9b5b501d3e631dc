#include "infra/config/idle_keys.hpp"

#include "infra/config/keys.hpp"

namespace ml {

Status check_idle_keys(const RunOptions& options,
                       const std::function<bool(const std::string&)>& is_idle,
                       std::string_view clashes_with) {
  for (const auto& changes : {changed_keys(options), changed_keys(options.forecast)}) {
    for (const auto& [key, value] : changes) {
      const bool says_none = key == "instrument.lot" && value == "0";  // as 0.1.0 always wrote
      if (is_idle(key) && !says_none)
        return error(ErrorKind::kConfiguration, key, " clashes with ", clashes_with);
    }
  }
  return ok();
}

bool is_every_runs_key(const std::string& key) {
  return key.find('.') == std::string::npos ||
         starts_with_any(key, {"env.name", "validation.", "checkpoint.", "memory.", "monitor."});
}

}  // namespace ml
