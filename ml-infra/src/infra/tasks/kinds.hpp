#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "infra/tasks/task.hpp"

// The kinds of task, among which task.cpp chooses.
namespace ml {

// The defaults against which to tell what was asked of the synthetic market: each key's own, or
// that of configurations of version 1 where the key has that value.
SyntheticOptions unasked_synthetic(const RunOptions& options);

Result<OpenTask> open_bars(RunConfig config, Device device, DataCache& cache);
Result<OpenTask> open_table(RunConfig config, Device device, DataCache& cache);
Result<OpenTask> open_environment(RunConfig config, const Catalog& catalog, Device device);

Status evaluate_bars(const Evaluation& evaluation, RunSummary& summary);
Status evaluate_table(const Evaluation& evaluation, RunSummary& summary);
Status evaluate_environment(const Evaluation& evaluation, RunSummary& summary);

// Keys that would have no effect must have their defaults. The error reads "KEY clashes with ...".
Status check_unused_keys(const RunOptions& options,
                         const std::function<bool(const std::string&)>& is_unused_key,
                         std::string_view clashes_with);

// Whether a key means something whatever a run trains on.
bool is_common_key(const std::string& key);

// What the options and the device's free memory say of a task. Each kind adds the rest.
Task task_for(const RunOptions& options, Device device);

// Fits the recipe, and settles the steps.
Result<Sizing> fit_recipe(RunConfig& config, const Task& task);

// So that the saved configuration finds its files from any folder.
void make_data_path_absolute(RunOptions& options);

}  // namespace ml
