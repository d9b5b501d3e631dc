#pragma once

#include <iosfwd>

#include <ml/infra/prediction/predict.hpp>

namespace ml {

// predict() for the bundle of a portfolio.
Result<PredictSummary> predict_portfolio(runtime::Bundle bundle, const PredictOptions& options,
                                         std::ostream& csv);

}  // namespace ml
