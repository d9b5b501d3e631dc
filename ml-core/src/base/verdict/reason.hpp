#pragma once

#include <string>

#include <ml/base/verdict/verdict.hpp>

namespace ml {

// The plainest of the causes of a verdict, in words. `result` is complete otherwise.
std::string reason_for(const TrackRecord& record, const Assessment& result,
                       const SpanHistory& history);

}  // namespace ml
