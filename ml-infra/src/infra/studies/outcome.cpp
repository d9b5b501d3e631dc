#include "infra/studies/outcome.hpp"

#include <algorithm>

#include "infra/evaluation/summary_json.hpp"

namespace ml {
namespace {

std::optional<double> number_in(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<double>());
}

template <class T>
Json listed(const std::vector<T>& items, const auto& write) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(write(item));
  return list;
}

template <class T>
std::vector<T> unlisted(const Json& list, const auto& read) {
  std::vector<T> items(list.size());
  std::transform(list.begin(), list.end(), items.begin(), read);
  return items;
}

}  // namespace

Trial Assignment::trial() const {
  Trial trial{.number = number};
  trial.values.reserve(changes.size());
  for (const Setting& change : changes) {
    trial.values.emplace_back(change.key, std::get<std::string>(change.value));
  }
  return trial;
}

LearningCurve Outcome::curve(bool is_supervised) const {
  if (!is_supervised) return {.validation = validations};
  LearningCurve losses{.validation_loss = validations};
  for (LearningPoint& point : losses.validation_loss) point.value = -point.value;
  return losses;
}

std::vector<Milestone> Outcome::milestones() const {
  std::vector<Milestone> curve(validations.size());
  std::ranges::transform(validations, curve.begin(), [&](const LearningPoint& point) {
    return Milestone{static_cast<double>(point.steps) / static_cast<double>(training.planned_steps),
                     point.value};
  });
  return curve;
}

Json json_of(const Settings& settings) {
  return listed(settings, [](const Setting& setting) {
    Json value;
    if (const auto* text = std::get_if<std::string>(&setting.value)) value = *text;
    if (const auto* items = std::get_if<std::vector<std::string>>(&setting.value)) value = *items;
    return Json::array({setting.key, value, setting.origin});
  });
}

Settings settings_from(const Json& json) {
  return unlisted<Setting>(json, [](const Json& entry) {
    Setting setting{.key = entry.at(0), .origin = entry.at(2)};
    const Json& value = entry.at(1);
    if (value.is_string()) setting.value = value.get<std::string>();
    if (value.is_array()) setting.value = value.get<std::vector<std::string>>();
    return setting;
  });
}

Json json_of(const Assignment& assignment) {
  const auto pair = [](const Milestone& floor) { return Json::array({floor.share, floor.score}); };
  return {{"number", assignment.number},
          {"changes", json_of(assignment.changes)},
          {"floors", listed(assignment.pruner.floors, pair)},
          {"bytes", assignment.bytes}};
}

Assignment assignment_from(const Json& json) {
  const auto floor = [](const Json& pair) { return Milestone{pair.at(0), pair.at(1)}; };
  Assignment assignment{.number = json.at("number")};
  assignment.changes = settings_from(json.at("changes"));
  assignment.pruner.floors = unlisted<Milestone>(json.at("floors"), floor);
  assignment.bytes = json.at("bytes");
  return assignment;
}

Json json_of(const Outcome& outcome) {
  const Trial& trial = outcome.trial;
  Json json = {{"number", trial.number},
               {"state", kTrialStateNames.at(static_cast<int>(trial.state))},
               {"score", or_null(trial.score)},
               {"sharpe", or_null(trial.sharpe)},
               {"steps", trial.steps},
               {"values", Json::object()}};
  for (const auto& [key, value] : trial.values) json["values"][key] = value;
  if (trial.state == TrialState::kFailed) {
    json["failure"] = trial.failure;
    json["failure_kind"] = static_cast<int>(outcome.failure_kind);
    return json;
  }
  json["weights_sha256"] = trial.weights_sha256;
  json["training"] = json_of(outcome.training);
  json["validations"] = listed(outcome.validations, [](const LearningPoint& point) {
    return Json::array({point.steps, point.value});
  });
  json["blocks"] = listed(outcome.blocks, [](const BlockSums& block) {
    return Json::array({block.count, block.sum, block.squares});
  });
  if (const auto& sample = outcome.sample) {
    json["moments"] = Json::array({sample->sharpe, sample->count, sample->skew, sample->kurtosis});
  }
  return json;
}

Outcome outcome_from(const Json& json) {
  Outcome outcome{.trial = {.number = json.at("number"),
                            .score = number_in(json.at("score")),
                            .sharpe = number_in(json.at("sharpe")),
                            .steps = json.at("steps")}};
  Trial& trial = outcome.trial;
  for (const auto& [key, value] : json.at("values").items()) {
    trial.values.emplace_back(key, value.get<std::string>());
  }
  if (json.at("state") == "failed") {
    json.at("failure").get_to(trial.failure);
    outcome.failure_kind = static_cast<ErrorKind>(json.at("failure_kind").get<int>());
    return outcome;
  }
  trial.state = json.at("state") == "pruned" ? TrialState::kPruned : TrialState::kComplete;
  json.at("weights_sha256").get_to(trial.weights_sha256);
  outcome.training = training_record_from(json.at("training"));
  outcome.validations = unlisted<LearningPoint>(json.at("validations"), [](const Json& point) {
    return LearningPoint{point.at(0), point.at(1)};
  });
  outcome.blocks = unlisted<BlockSums>(json.at("blocks"), [](const Json& block) {
    return BlockSums{block.at(0), block.at(1), block.at(2)};
  });
  if (const auto moments = json.find("moments"); moments != json.end()) {
    outcome.sample = SharpeSample{moments->at(0), moments->at(1), moments->at(2), moments->at(3)};
  }
  return outcome;
}

}  // namespace ml
