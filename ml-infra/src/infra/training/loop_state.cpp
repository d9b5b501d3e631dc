#include "infra/training/loop_state.hpp"

#include <bit>
#include <string>
#include <utility>

namespace ml {
namespace {

constexpr int kLoopStateVersion = 1;
constexpr const char* kKey = "run/loop";
constexpr std::string_view kLoopPrefix = "run/";

// One list of keys, for writing and for reading.
void visit_loop_state(auto& state, const auto& visit) {
  visit("planned_steps", state.planned_steps);
  visit("steps", state.steps);
  visit("seconds", state.seconds);
  visit("validations_since_best", state.validations_since_best);
  visit("has_learned", state.has_learned);
  visit("is_finished", state.is_finished);
}

Json put(const ScoredCheckpoint& scored, std::string_view name, Checkpoint& saved) {
  if (!scored.checkpoint) return nullptr;
  for (const auto& [key, tensor] : scored.checkpoint->tensors) {
    saved.tensors[concat(kLoopPrefix, name, "/", key)] = tensor;
  }
  return {{"steps", scored.steps},
          {"score_bits", std::bit_cast<std::uint64_t>(scored.validation.score)},  // may be infinite
          {"figures", scored.validation.figures},
          {"metadata", scored.checkpoint->metadata}};
}

ScoredCheckpoint take(const Json& json, std::string_view name, Checkpoint& saved) {
  if (json.is_null()) return {};
  Checkpoint checkpoint;
  json.at("metadata").get_to(checkpoint.metadata);
  const std::string prefix = concat(kLoopPrefix, name, "/");
  for (auto next = saved.tensors.lower_bound(prefix);
       next != saved.tensors.end() && next->first.starts_with(prefix);
       next = saved.tensors.erase(next)) {
    checkpoint.tensors[next->first.substr(prefix.size())] = std::move(next->second);
  }
  return {.checkpoint = std::make_shared<Checkpoint>(std::move(checkpoint)),
          .steps = json.at("steps"),
          .validation = {std::bit_cast<double>(json.at("score_bits").get<std::uint64_t>()),
                         json.at("figures")}};
}

}  // namespace

void LoopState::put_into(Checkpoint& saved) const {
  std::erase_if(saved.tensors,
                [](const auto& entry) { return entry.first.starts_with(kLoopPrefix); });
  Json json = {{"version", kLoopStateVersion},
               {"best", put(best, "best", saved)},
               {"last", put(last, "last", saved)},
               {"highest_score_bits", std::bit_cast<std::uint64_t>(highest_score)},
               {"pending", Json::array()}};
  visit_loop_state(*this, [&](const char* key, const auto& field) { json[key] = field; });
  for (const ScoredCheckpoint& scored : pending) {
    json["pending"].push_back(put(scored, concat("pending.", json["pending"].size()), saved));
  }
  saved.metadata[kKey] = dump(json);
}

Result<LoopState> LoopState::take_from(Checkpoint& saved) try {
  ML_ASSIGN_OR_RETURN(const Json json,
                      parse_stored(saved.metadata[kKey], kLoopStateVersion, "runs"));
  LoopState state{.best = take(json.at("best"), "best", saved),
                  .last = take(json.at("last"), "last", saved)};
  visit_loop_state(state, [&](const char* key, auto& field) { json.at(key).get_to(field); });
  state.highest_score = std::bit_cast<double>(
      json.value("highest_score_bits", std::bit_cast<std::uint64_t>(state.best.validation.score)));
  for (const Json& scored : json.at("pending")) {
    state.pending.push_back(take(scored, concat("pending.", state.pending.size()), saved));
  }
  return state;
} catch (const Json::exception& failure) {
  return error(ErrorKind::kCheckpoint, "it holds no run's state: ", failure.what());
}

}  // namespace ml
