#include "infra/evaluation/looks.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <ml/base/storage/detail/file.hpp>
#include <ml/runtime/keys.hpp>

#include "infra/evaluation/read_summary.hpp"
#include "infra/storage/run_folder.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

constexpr int kLooksVersion = 1;
constexpr std::size_t kMaxLooksBytes = 1U << 26U;
constexpr const char* kLookAdvice = "; add the looks that are missing with --prior-trials";

std::string looks_text(std::span<const Look> looks) {
  Json json = {{"version", kLooksVersion}};
  for (const auto& [id, probes] : looks) {
    json["looks"].push_back({{"model", id.model}, {"terms", id.terms}, {"probes", probes}});
  }
  return dump(json) + '\n';
}

// Empty where the file is damaged.
std::optional<std::vector<Look>> read_looks(const fs::path& file) try {
  if (std::error_code absent; !fs::is_regular_file(file, absent)) return std::nullopt;
  const Result<std::string> text = read_file(file, kMaxLooksBytes);
  const Result<Json> json = text.ok() ? parse_stored(*text, kLooksVersion, "looks") : text.status();
  if (!json.ok()) return std::nullopt;
  std::vector<Look> looks;
  for (const Json& entry : json->at("looks")) {
    Look& look = looks.emplace_back(Look{{entry.at("model"), entry.value("terms", "")}});
    entry.at("probes").get_to(look.probes);
    const auto is_price = [](const auto& probe) { return probe.second > 0; };
    if (!std::ranges::all_of(look.probes, is_price)) return std::nullopt;
  }
  return looks;
} catch (const Json::exception&) {
  return std::nullopt;
}

// A damaged file counts as one look at any bars: that of its run's weights, where those are known.
// The folders beside a run are anybody's, so one that holds no run has no looks.
std::vector<Look> looks_in(const fs::path& folder, std::vector<std::string>& warnings) {
  const fs::path file = folder / run_files::kLooks;
  std::error_code absent;
  if (!fs::exists(file, absent)) return {};
  if (auto looks = read_looks(file)) return *std::move(looks);
  if (!fs::exists(folder / run_files::kConfig, absent) &&
      !fs::exists(folder / study_files::kConfig, absent)) {
    return {};
  }
  const std::string place = fs::weakly_canonical(file, absent).string();
  warnings.push_back(concat(place, " is damaged, and counts as one look", kLookAdvice));
  const Result<Json> summary = read_summary(folder / run_files::kSummary);
  return {{{summary.ok() ? text_in(*summary, "weights_sha256").value_or(place) : place}}};
}

// A study that is to replace another is written in that one's staging folder.
fs::path owner_of(const fs::path& folder) {
  if (!is_in_study(folder)) return folder;
  std::error_code absent;
  const fs::path study = folder / "..";
  return fs::equivalent(study, staging_folder(study / ".."), absent) ? study / ".." : study;
}

// As the XDG Base Directory Specification has it, which ignores a relative path.
Result<fs::path> ledger_folder() {
  const auto path_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    return fs::path(value == nullptr ? "" : value);
  };
  if (const fs::path state = path_in("XDG_STATE_HOME"); state.is_absolute())
    return state / "mltrade/looks";
  if (const fs::path home = path_in("HOME"); home.is_absolute())
    return home / ".local/state/mltrade/looks";
  return error(ErrorKind::kOther, "neither XDG_STATE_HOME nor HOME is an absolute path");
}

// Each entry is a file that is written whole and never changed, so the ledger needs no lock. Its
// name is FIRST_LAST_HASH.json, with the times of its bars, so most need not be opened.
Status add_to_ledger(std::span<const Look> taken) {
  ML_ASSIGN_OR_RETURN(const fs::path folder, ledger_folder());
  ML_RETURN_IF_ERROR(make_folder(folder));
  const std::string text = looks_text(taken);
  const auto& probes = taken.front().probes;
  return write_file_atomically(folder / concat(probes.front().first, "_", probes.back().first, "_",
                                               runtime::sha256_of(text).substr(0, 32), ".json"),
                               text);
}

bool is_entry_for(const fs::path& file, std::span<const Bar> bars) {
  const std::vector<std::string> parts = absl::StrSplit(file.filename().string(), '_');
  std::int64_t first_ns = 0;
  std::int64_t last_ns = 0;
  return parts.size() == 3 && absl::SimpleAtoi(parts[0], &first_ns) &&
         absl::SimpleAtoi(parts[1], &last_ns) && first_ns <= bars.back().time_ns &&
         last_ns >= bars.front().time_ns;
}

std::vector<Look> looks_in_ledger(std::span<const Bar> bars, std::vector<std::string>& warnings) {
  std::vector<Look> all;
  const Result<fs::path> folder = ledger_folder();
  std::error_code failure;
  if (!folder.ok() || (!fs::exists(*folder, failure) && !failure)) return all;
  for (fs::directory_iterator entry(*folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (!is_entry_for(entry->path(), bars)) continue;
    if (auto looks = read_looks(entry->path())) {
      std::ranges::move(*looks, std::back_inserter(all));
    } else {
      all.push_back({{entry->path().string()}});
      warnings.push_back(
          concat(entry->path().string(), " is damaged, and counts as one look", kLookAdvice));
    }
  }
  if (failure) {
    warnings.push_back(concat("earlier looks at these bars may be missing from the count: ",
                              message_of(cannot("read", *folder, failure)), kLookAdvice));
  }
  return all;
}

}  // namespace

std::vector<std::string> note_in_ledger(std::span<const Look> taken) {
  const Status status = taken.empty() ? ok() : add_to_ledger(taken);
  if (status.ok()) return {};
  return {
      concat("the ledger of looks cannot be written, so this may not be the first look at these "
             "bars that it seems (",
             message_of(status), "); set XDG_STATE_HOME to a folder that can be", kLookAdvice)};
}

Status note_in_folder(const fs::path& folder, std::span<const Look> taken, fs::path file) {
  const fs::path owner = owner_of(folder);
  if (file.empty() || owner != folder) file = owner / run_files::kLooks;
  std::vector<std::string> damage;
  std::vector<Look> looks = looks_in(owner, damage);
  const std::size_t known = looks.size();
  for (const Look& look : taken) {
    if (std::ranges::find(looks, look) == looks.end()) looks.push_back(look);
  }
  if (looks.empty() || (looks.size() == known && file == owner / run_files::kLooks)) return ok();
  return write_file_atomically(file, looks_text(looks));
}

LookCount count_looks(const fs::path& folder, std::span<const Bar> bars,
                      std::span<const LookId> own) {
  LookCount count;
  std::set<LookId> seen(own.begin(), own.end());
  const double interval_s = typical_interval_s(bars);
  const auto add = [&](const std::vector<Look>& looks) {
    for (const Look& look : looks) {
      if (!seen.contains(look.id) && look.saw(bars, interval_s)) seen.insert(look.id);
    }
  };
  const std::vector<Look> noted = looks_in_ledger(bars, count.warnings);
  count.is_in_ledger = !own.empty() && std::ranges::count(noted, own.front(), &Look::id) > 0;
  add(noted);
  std::error_code failure;
  for (fs::directory_iterator entry(owner_of(folder) / "..", failure), end;
       !failure && entry != end; entry.increment(failure)) {
    add(looks_in(entry->path(), count.warnings));
  }
  // The seeds of `own` are one look under any other terms too.
  std::set<LookId> others;
  for (auto id = seen.begin(); id != seen.end(); ++id) {
    // A look whose terms are unknown is one of those at the same weights, if there is any.
    const auto next = std::next(id);
    if (id->terms.empty() && next != seen.end() && next->model == id->model) continue;
    if (std::ranges::count(own, *id) > 0) continue;
    others.insert(
        {std::ranges::count(own, id->model, &LookId::model) > 0 ? "" : id->model, id->terms});
  }
  count.looks += std::ssize(others);
  return count;
}

}  // namespace ml
