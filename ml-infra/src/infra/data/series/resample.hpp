#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/time/time.h>

#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

#include "infra/data/series/records.hpp"

namespace ml::data {

// Cuts time into periods of one length. Those of whole days start at midnight in the zone, and
// weeks on Monday. Shorter ones count from 1970 in UTC.
struct Periods {
  std::int64_t length_ns = 0;
  absl::TimeZone zone;

  // As data.interval takes it.
  static Result<Periods> parse(const std::string& interval, absl::TimeZone zone);

  std::int64_t start_of(std::int64_t time_ns) const;
};

// Makes one bar of each period that has records, stamped at its start and made of them alone. An
// extra column takes its last value, unless `aggregations` has another way for it.
void resample(Records& records, const Periods& periods, std::vector<Aggregation> aggregations);

// `payments`, but for the first record of each period, and with 0 where there is none.
Records::Values paid_within(const Bars& bars, Records::Values payments, const Periods& periods);

// For bars that are stamped at their end.
void stamp_at_start(Bars& bars);

}  // namespace ml::data
