#include "infra/export/current_verdict.hpp"

#include <algorithm>
#include <map>

#include <absl/strings/str_join.h>

#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/names.hpp"
#include "infra/evaluation/read_summary.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/storage/run_folder.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;
using KeyValues = std::map<std::string, std::string>;

CurrentVerdict no_verdict(const auto&... why) { return {.reason = concat(why...)}; }

std::vector<std::string> edits_between(const KeyValues& before, const KeyValues& now) {
  const auto value_in = [](const KeyValues& settings, const std::string& key) {
    return settings.contains(key) ? settings.at(key) : "at its default";
  };
  KeyValues all = before;
  all.insert(now.begin(), now.end());
  std::vector<std::string> edits;
  for (const auto& [key, value] : all) {
    if (value_in(before, key) == value_in(now, key)) continue;
    edits.push_back(
        concat(key, " was ", value_in(before, key), " and is now ", value_in(now, key)));
  }
  return edits;
}

// The scored bars are those of equity.csv, which for a final run is its walk-forward's.
CurrentVerdict count_again(const fs::path& run, const SavedRun& saved, const VerdictBasis& basis,
                           CurrentVerdict edge) {
  const fs::path ledger = (saved.is_final() ? run / ".." : run) / run_files::kEquity;
  const Result<Bars> bars = read_bars(ledger, {.rows = RowKind::kBars});
  if (!bars.ok()) {
    return no_verdict(
        "The run had an edge, but its looks cannot be counted again without the bars that ",
        "were scored (", message_of(bars.status()), ").");
  }
  std::vector<LookId> own;
  own.reserve(basis.looks.size());
  for (const auto& [model, terms] : basis.looks) own.push_back({model, terms});
  const LookCount count = count_looks(run, *bars, own);
  // The looks of its day may be in a ledger that is not here.
  const std::int64_t then = saved.summary.at("looks");
  const std::int64_t looks =
      std::max(count.looks + std::max(basis.prior_trials, saved.options.test.prior_trials), then);
  const std::int64_t max_looks = saved.summary.at("max_looks");
  edge.warnings = count.warnings;
  if (!count.is_in_ledger) {
    edge.warnings.emplace_back(
        "the ledger of looks does not know this run, so it may also lack later looks at its bars");
  }
  if (const auto& trusted = saved.options.data.trusted_features; !trusted.empty()) {
    edge.reason += concat(" Note that ", trust_words(trusted), ".");
  }
  if (looks <= max_looks) return edge;
  return {std::string(kVerdictNames.at(static_cast<int>(Verdict::kNoEvidence))),
          concat("It had an edge at first, but after ", looks,
                 " looks at its bars that could be luck: the result", " is strong enough for ",
                 max_looks, "."),
          edge.warnings};
}

}  // namespace

Result<CurrentVerdict> current_verdict(const fs::path& run, const SavedRun& saved) try {
  const Json& summary = saved.summary;
  CurrentVerdict stored{text_in(summary, "verdict").value_or(""),
                        text_in(summary, "reason").value_or("")};
  if (stored.verdict.empty()) return no_verdict("The run was trained without a test.");
  if (text_in(summary, "weights_sha256") != weights_sha256(saved.best)) {
    return no_verdict("The weights in ", run_files::kBest, " are not those that were scored.");
  }
  const bool is_edge = stored.verdict == kVerdictNames.at(static_cast<int>(Verdict::kEdge));
  if (!summary.contains(kBasisKey)) {
    if (!is_edge) return stored;
    return no_verdict(
        "The run's edge is from mltrade 0.1.0, whose tests could be fooled. To judge it anew, ",
        "run its command again with --resume.");
  }
  const VerdictBasis basis = verdict_basis_from(summary);
  const auto edits = edits_between(basis.settings, trading_settings(saved.options));
  if (!edits.empty()) {
    return no_verdict("The settings in ", run_files::kConfig,
                      " are not those that were scored: ", absl::StrJoin(edits, ", "), ".");
  }
  return is_edge ? count_again(run, saved, basis, std::move(stored)) : stored;
} catch (const Json::exception& failure) {
  return damaged_summary(run / run_files::kSummary, failure);
}

}  // namespace ml
