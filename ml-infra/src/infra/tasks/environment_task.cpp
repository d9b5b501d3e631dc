// An environment of the catalog, in which an agent is scored over whole episodes.
#include <numeric>
#include <utility>

#include <ml/core/env/episodes.hpp>

#include "infra/tasks/kinds.hpp"

namespace ml {
namespace {

constexpr int kEpisodes = 100;

// Each has episodes of its own.
enum class Purpose : std::uint8_t { kTraining, kValidation, kTest };

class EnvironmentTask final : public TrainingTask {
 public:
  EnvironmentTask(EnvironmentEntry entry, const RunOptions& options)
      : entry_(std::move(entry)), seed_(options.seed), curiosity_(options.curiosity) {}

  std::string description() const override { return entry_.name; }

  Result<TrainingData> training_data(const Sizing& sizing, Device device,
                                     std::uint64_t seed) const override {
    ML_ASSIGN_OR_RETURN(auto env, make(Purpose::kTraining, sizing.environments, device));
    ML_ASSIGN_OR_RETURN(env, with_curiosity(std::move(env), curiosity_, seed));
    return TrainingData{device, std::move(env)};
  }

  std::int64_t validation_steps() const override {
    return std::int64_t{kEpisodes} * entry_.max_episode_steps;
  }

  Result<Validation> validate(const Model& model) const override {
    ML_ASSIGN_OR_RETURN(const double mean, mean_return(model, Purpose::kValidation));
    return Validation{mean, {{"episodes", kEpisodes}, {"mean_return", mean}}};
  }

  Result<std::vector<std::string>> test(const Model& model, const RunFolder& /*folder*/,
                                        RunSummary& summary) const override {
    ML_ASSIGN_OR_RETURN(summary.score, score(model));
    return std::vector<std::string>();
  }

  Result<EpisodeScore> score(const Model& model) const {
    ML_ASSIGN_OR_RETURN(const double mean, mean_return(model, Purpose::kTest));
    ML_ASSIGN_OR_RETURN(const auto env, make(Purpose::kTest, kEpisodes, c10::kCPU));
    ML_ASSIGN_OR_RETURN(
        const std::vector<double> random,
        episode_returns(*env, Random(seed_, Stream::kBaseline), entry_.max_episode_steps));
    return EpisodeScore{entry_.name, kEpisodes, mean, mean_of(random)};
  }

  Result<std::shared_ptr<Environment>> make(Purpose use, int count, Device device) const {
    const std::uint64_t seed = splitmix64(seed_) + static_cast<std::uint64_t>(use);
    ML_ASSIGN_OR_RETURN(auto env, entry_.make({.count = count, .seed = seed}, device));
    if (env == nullptr || env->spec().count != count) {
      return error(ErrorKind::kConfiguration, "the environment '", entry_.name, "' must make the ",
                   count, " that are asked for");
    }
    if (env->device().type() == device.type()) return env;
    return on_device(std::move(env), device);
  }

 private:
  static double mean_of(const std::vector<double>& returns) {
    return std::reduce(returns.begin(), returns.end()) / kEpisodes;
  }

  Result<double> mean_return(const Model& model, Purpose use) const {
    ML_ASSIGN_OR_RETURN(const Agent* const agent, expect_model<Agent>(model));
    ML_ASSIGN_OR_RETURN(const auto env, make(use, kEpisodes, c10::kCPU));
    ML_ASSIGN_OR_RETURN(const auto returns, agent->episode_returns(*env, entry_.max_episode_steps));
    return mean_of(returns);
  }

  EnvironmentEntry entry_;
  std::uint64_t seed_;
  CuriosityOptions curiosity_;
};

}  // namespace

Result<OpenTask> open_environment(RunConfig config, const Catalog& catalog, Device device) {
  const RunOptions& options = config.options;
  const auto is_unused_key = [](const std::string& key) {
    return !is_common_key(key) && !key.starts_with("curiosity.");
  };
  ML_RETURN_IF_ERROR(check_unused_keys(
      options, is_unused_key, concat("env.name=", options.env_name, ": it is for the market")));
  if (config.recipe->learns_from() != LearnsFrom::kEnvironment) {
    return error(ErrorKind::kConfiguration, "model=", options.model,
                 " learns from data, and does not",
                 " act in an environment; leave env.name at market, or choose an agent");
  }
  ML_ASSIGN_OR_RETURN(EnvironmentEntry entry, catalog.find_environment(options.env_name));
  const auto own = std::make_shared<EnvironmentTask>(std::move(entry), options);

  ML_ASSIGN_OR_RETURN(const auto sample, own->make(Purpose::kTraining, 1, c10::kCPU));
  Task task = task_for(options, device);
  task.spec = sample->spec();
  task.memory =
      budget_after_curiosity(std::move(task.memory), options.curiosity, task.spec, device);
  ML_ASSIGN_OR_RETURN(Sizing sizing, fit_recipe(config, task));
  return OpenTask{own, ResolvedConfig(std::move(config)), std::move(task), std::move(sizing)};
}

Status evaluate_environment(const Evaluation& evaluation, RunSummary& summary) {
  const auto& [run, catalog, changes, report] = evaluation;
  if (!changes.empty()) {
    return error(ErrorKind::kConfiguration, changes.front().origin, ": '", changes.front().key,
                 "' clashes with this run's env.name: it was not trained on a market");
  }
  ML_ASSIGN_OR_RETURN(EnvironmentEntry entry, catalog.find_environment(run.options.env_name));
  ML_ASSIGN_OR_RETURN(summary.score,
                      EnvironmentTask(std::move(entry), run.options).score(*run.model));
  return ok();
}

}  // namespace ml
