#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <ml/base/search/detail/pruning.hpp>
#include <ml/base/statistics/overfitting.hpp>
#include <ml/base/statistics/sharpe.hpp>
#include <ml/base/storage/checkpoint.hpp>
#include <ml/infra/config/settings.hpp>
#include <ml/infra/evaluation/summary.hpp>
#include <ml/infra/evaluation/trial.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/text/json.hpp"

// What is asked of one training of a study, and what comes of it.
namespace ml {

struct Assignment {
  std::int64_t number = 0;
  Settings changes;  // each with one text
  Pruner pruner;
  std::int64_t bytes = 0;  // of its device, as estimated

  // Before it has run.
  Trial trial() const;
};

struct Outcome {
  Trial trial;
  ErrorKind failure_kind = ErrorKind::kOther;
  TrainingRecord training;
  std::vector<LearningPoint> validations;

  // Of the best checkpoint's returns on the validation span, where it trades.
  std::optional<SharpeSample> sample;
  std::vector<BlockSums> blocks;

  std::shared_ptr<const Checkpoint> model;  // no part of the JSON

  std::vector<Milestone> milestones() const;
  LearningCurve curve(bool is_supervised) const;
};

// Reading throws a Json::exception where the JSON is not what was written.
Json json_of(const Settings& settings);
Json json_of(const Assignment& assignment);
Json json_of(const Outcome& outcome);
Settings settings_from(const Json& json);
Assignment assignment_from(const Json& json);
Outcome outcome_from(const Json& json);

}  // namespace ml
