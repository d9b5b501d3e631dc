#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/random.hpp>
#include <ml/base/status.hpp>

#include "support/files.hpp"

// What the tests of runs share: their input, and a way to see that a folder was left alone.
namespace ml::test {

struct BarsRecipe {
  int count = 2000;
  int first_hour = 0;         // since 2024-01-01
  double drift = 0;           // of each log return, whose noise is 0.002
  int scaled_from = 1 << 30;  // prices from this bar on are 1,000 times as large
  double first_price = 100;
  std::uint64_t seed = 7;
};

// A random walk of hourly bars.
inline std::string bars_csv(const BarsRecipe& recipe = {}) {
  const Random random(recipe.seed, Stream::kUser);
  std::string csv = "time,open,high,low,close,volume\n";
  double close = recipe.first_price;
  for (int i = 0; i < recipe.count; ++i) {
    const int hour = recipe.first_hour + i;
    const double open = close * (i == recipe.scaled_from ? 1000 : 1);
    close = open * std::exp(recipe.drift + (0.002 * random.normal(hour, 0)));
    csv += concat(format_time((1'704'067'200 + (std::int64_t{3600} * hour)) * kNanosPerSecond), ",",
                  open, ",", std::max(open, close) * 1.001, ",", std::min(open, close) * 0.999, ",",
                  close, ",", 1e6 * (1 + random.uniform(hour, 1)), "\n");
  }
  return csv;
}

// A hash of each file under `folder`, and 0 for each folder.
inline std::map<std::string, std::size_t> contents_of(const std::filesystem::path& folder) {
  std::map<std::string, std::size_t> contents;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    contents[entry.path().lexically_relative(folder)] =
        entry.is_directory() ? 0 : std::hash<std::string>()(read_text(entry));
  }
  return contents;
}

}  // namespace ml::test
