#include "infra/runs/looks.hpp"

#include <algorithm>
#include <set>

#include <ml/base/detail/file.hpp>

#include "infra/runs/run_folder.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

constexpr int kLooksVersion = 1;
constexpr std::size_t kProbes = 32;
constexpr std::size_t kMostLooksBytes = 1U << 26U;

// The folders beside a run are anybody's, so a file that is not ours holds no looks.
std::vector<Look> looks_in(const fs::path& folder) {
  if (std::error_code absent; !fs::is_regular_file(folder / run_files::kLooks, absent)) return {};
  const Result<std::string> text = read_file(folder / run_files::kLooks, kMostLooksBytes);
  if (!text.ok()) return {};
  try {
    const Json json = Json::parse(*text);
    if (json.at("version") != kLooksVersion) return {};
    std::vector<Look> looks;
    for (const Json& entry : json.at("looks")) {
      Look& look = looks.emplace_back();
      entry.at("model").get_to(look.model);
      entry.at("probes").get_to(look.probes);
    }
    return looks;
  } catch (const Json::exception&) {
    return {};
  }
}

fs::path owner_of(const fs::path& folder) {
  std::error_code absent;
  const bool is_in_study = fs::exists(folder / ".." / run_files::kStudyConfig, absent) &&
                           fs::exists(folder / ".." / run_files::kStudyLedger, absent);
  return is_in_study ? folder / ".." : folder;
}

// So a span that was moved or has grown is still the same, and another instrument's is not.
bool saw(const Look& look, std::span<const Bar> bars) {
  int same = 0;
  int different = 0;
  for (const auto& [time_ns, close] : look.probes) {
    const auto bar = std::ranges::lower_bound(bars, time_ns, {}, &Bar::time_ns);
    if (bar != bars.end() && bar->time_ns == time_ns) ++(bar->close == close ? same : different);
  }
  return same > different;
}

}  // namespace

Look Look::at(std::span<const Bar> bars, std::string model) {
  Look look{.model = std::move(model)};
  for (std::size_t probe = 0; probe < kProbes && !bars.empty(); ++probe) {
    const Bar& bar = bars[probe * (bars.size() - 1) / (kProbes - 1)];
    look.probes.emplace_back(bar.time_ns, bar.close);
  }
  return look;
}

Status note_looks(const fs::path& folder, std::span<const Look> taken, fs::path file) {
  const fs::path owner = owner_of(folder);
  if (file.empty() || owner != folder) file = owner / run_files::kLooks;
  std::vector<Look> looks = looks_in(owner);
  const std::size_t known = looks.size();
  for (const Look& look : taken) {
    if (std::ranges::find(looks, look) == looks.end()) looks.push_back(look);
  }
  if (looks.empty() || (looks.size() == known && file == owner / run_files::kLooks)) return ok();
  Json json = {{"version", kLooksVersion}};
  for (const auto& [model, probes] : looks) {
    json["looks"].push_back({{"model", model}, {"probes", probes}});
  }
  return write_file_atomically(file, dump(json) + '\n');
}

std::int64_t count_looks(const fs::path& folder, std::span<const Bar> bars,
                         const std::string& model) {
  std::set<std::string> models = {model};
  std::error_code failure;
  for (fs::directory_iterator entry(owner_of(folder) / "..", failure), end;
       !failure && entry != end; entry.increment(failure)) {
    for (const Look& look : looks_in(entry->path())) {
      if (saw(look, bars)) models.insert(look.model);
    }
  }
  return std::ssize(models);
}

}  // namespace ml
