#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <ml/base/market/signal/linear.hpp>
#include <ml/base/storage/checkpoint.hpp>
#include <ml/infra/data/read_bars.hpp>

namespace ml {

// What a checkpoint remembers of its data. It is metadata, so weights_sha256 does not depend on it.
struct Provenance {
  MarketFit fit;
  double reward_scale = 0;
  std::string data_sha256;
  std::int64_t first_seen_ns = 0;  // the training span's first bar
  std::int64_t last_seen_ns = 0;   // the validation span's last
  Spans spans;
  std::optional<LinearModel> linear;  // the baseline; empty in what was stored without it

  static Provenance of(const Market& market, const Spans& spans, std::string data_sha256);
  static Result<Provenance> read(const Checkpoint& checkpoint);
  void write(Checkpoint& checkpoint) const;
};

// Of the bars and extra features as they were read, so a file may be moved, or saved in another
// dialect.
std::string data_sha256(const BarFile& data);

}  // namespace ml
