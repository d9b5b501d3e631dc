#pragma once

#include <ml/base/search/detail/dimensions.hpp>

#include "infra/config/resolved_config.hpp"
#include "infra/config/study_options.hpp"

namespace ml {

// The model's own dimensions, less those whose key the settings hold, and then the user's. Each is
// checked against its option. `resolved` comes from the settings.
Result<SearchSpace> space_of(const StudySettings& settings, const ResolvedConfig& resolved,
                             const Catalog& catalog);

// The point nearest to the values of `config`. The middle, along a dimension that has none such.
SearchPoint nearest_position(const SearchSpace& space, const ResolvedConfig& config);

// What a trial at `position` changes.
Settings settings_at(const SearchSpace& space, const SearchPoint& position);

}  // namespace ml
