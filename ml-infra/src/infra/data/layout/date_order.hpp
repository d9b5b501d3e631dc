#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "infra/data/cells/written_time.hpp"

namespace ml::data {

// Settles whether dates such as 01/02/24 start with the day, the month or the year.
class DateOrder {
 public:
  struct Resolution {
    std::vector<TimeFormat> orders;  // one, unless the dates leave it open
    std::string reason;
  };

  // In the order of the rows.
  void add(const WrittenDate& date);

  bool is_empty() const { return dates_.empty(); }

  // Whether further dates could hardly change the result.
  bool is_settled() const;

  Resolution resolve() const;

 private:
  std::vector<WrittenDate> dates_;  // without immediate repeats
  std::array<std::int64_t, kDateOrders.size()> impossible_{};
  std::int64_t rows_ = 0;
};

}  // namespace ml::data
