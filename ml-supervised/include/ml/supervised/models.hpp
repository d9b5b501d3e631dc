#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

// The forecasters and their sizes. Each one's file says what its fields mean.
namespace ml::supervised {

struct Description {
  std::string_view name;
  std::string_view summary;
  bool can_recur = false;  // it has a state of fixed size, where the targets are not the inputs

  // Defaults: for any series, for a table, and for bars.
  float learning_rate = 1e-3F;
  bool normalizes_windows = true;
  bool forecasts_quantiles = false;
  int bars_lookback = 64;
  int recurrent_batch = 32;
};

// Of a model that reads tokens one after another: bars, or patches of a table's column.
struct Stack {
  int width = 32;
  int layers = 2;
  float dropout = 0.1F;
  std::optional<int> patch;
};

// Of a transformer.
struct Encoder {
  int width = 0;
  int layers = 0;
  int heads = 0;
  int hidden = 0;
  float dropout = 0;
};

struct Mamba2 {
  static constexpr Description kDescription = {.name = "mamba2",
                                               .summary = "Mamba-2, a selective state-space model.",
                                               .can_recur = true,
                                               .learning_rate = 3e-4F};
  Stack stack;
  int heads = 4;
  int state = 16;
};

struct GatedDeltaNet {
  static constexpr Description kDescription = {
      .name = "gated-deltanet",
      .summary = "Linear attention with the gated delta rule.",
      .can_recur = true,
      .learning_rate = 3e-4F,
      .recurrent_batch = 8};  // with more passes over its bars it learns them by heart
  Stack stack;
  int heads = 2;
  int key_width = 16;
};

struct Xlstm {
  static constexpr Description kDescription = {
      .name = "xlstm",
      .summary = "xLSTM, with mLSTM and sLSTM blocks in turn.",
      .can_recur = true,
      .learning_rate = 3e-3F};
  Stack stack;
  int heads = 4;
};

struct Cfc {
  static constexpr Description kDescription = {.name = "cfc",
                                               .summary = "A closed-form continuous-time network.",
                                               .can_recur = true,
                                               .learning_rate = 1e-2F};
  Stack stack = {.layers = 1, .dropout = 0.3F};
  int backbone = 64;
};

struct Tcn {
  static constexpr Description kDescription = {.name = "tcn",
                                               .summary = "A temporal convolutional network.",
                                               .can_recur = true,
                                               .learning_rate = 3e-3F};
  Stack stack = {.layers = 3};
  int kernel = 3;
};

struct Tft {
  static constexpr Description kDescription = {.name = "tft",
                                               .summary = "The temporal fusion transformer.",
                                               .learning_rate = 3e-3F,
                                               .forecasts_quantiles = true,
                                               .bars_lookback = 16};
  Stack stack = {.width = 16, .layers = 1};
  int heads = 4;
  bool drop_zero_inputs = true;
};

struct PatchTst {
  static constexpr Description kDescription = {
      .name = "patchtst", .summary = "A transformer over patches of each column."};
  Encoder encoder = {.width = 16, .layers = 3, .heads = 4, .hidden = 128, .dropout = 0.3F};
  int patch = 16;
  int stride = 8;
};

struct ITransformer {
  static constexpr Description kDescription = {
      .name = "itransformer",
      .summary = "A transformer whose tokens are whole columns.",
      .learning_rate = 1e-4F};
  Encoder encoder = {.width = 128, .layers = 2, .heads = 8, .hidden = 128, .dropout = 0.1F};
};

struct Kan {
  static constexpr Description kDescription = {.name = "kan",
                                               .summary = "A Kolmogorov-Arnold network."};
  std::vector<int> hidden = {64};
  int grid = 5;
};

struct DLinear {
  static constexpr Description kDescription = {.name = "dlinear",
                                               .summary = "Linear maps of a trend and of the rest.",
                                               .learning_rate = 3e-3F,
                                               .normalizes_windows = false};
  int kernel = 25;
};

using Architecture =
    std::variant<Mamba2, GatedDeltaNet, Tft, PatchTst, ITransformer, Xlstm, Cfc, Kan, Tcn, DLinear>;

const Description& describe(const Architecture& model);

}  // namespace ml::supervised
