#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <ml/base/market/signal/linear.hpp>
#include <ml/base/storage/checkpoint.hpp>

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

  InstrumentFits fits;  // of a portfolio, like the next two
  std::vector<std::string> symbols;
  std::shared_ptr<const InstrumentTable> instruments;

  static Provenance of(const Panel& panel, const Spans& spans, std::string data_sha256,
                       LinearModel linear);
  static Result<Provenance> read(const Checkpoint& checkpoint);
  void write(Checkpoint& checkpoint) const;
};

// Of the bars and extra features as they were read, so a file may be moved, or saved in another
// dialect.
std::string data_sha256(std::span<const InstrumentBars> instruments);

// Of all that the table says. Empty where there is none.
std::string table_sha256(const MarketOptions& options);

}  // namespace ml
