#include <ml/core/optim/options.hpp>

#include <ml/base/options.hpp>
#include <ml/core/optim/adam.hpp>

namespace ml {

void declare(OptionSet& set, std::string_view model, OptimizerOptions& options) {
  const auto key = [model](const char* name) { return concat(model, ".", name); };
  set.add(key("learning_rate"), options.learning_rate, "Adam's rate at the start.")
      .above(0)
      .at_most(1);
  set.add(key("final_rate_share"), options.final_rate_share,
          "The share of that rate which is left at the end of training.")
      .between(0, 1);
  set.add(key("rate_decay"), options.rate_decay, {"linear", "cosine"}, "How the rate gets there.");
  set.add(key("weight_decay"), options.weight_decay, "AdamW's decoupled weight decay.").at_least(0);
  set.add(key("max_gradient_norm"), options.max_gradient_norm,
          "A longer gradient is scaled down to this norm; 0 does not clip.")
      .at_least(0);
}

AdamOptions adam_options(const OptimizerOptions& options, std::int64_t updates,
                         Precision precision) {
  return {.learning_rate = {options.learning_rate, options.learning_rate * options.final_rate_share,
                            updates, options.rate_decay},
          .weight_decay = options.weight_decay,
          .max_gradient_norm = options.max_gradient_norm,
          .scale_loss = precision == Precision::kFp16};
}

}  // namespace ml
