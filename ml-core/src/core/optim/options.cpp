#include <ml/core/optim/options.hpp>

#include <ml/base/options.hpp>
#include <ml/core/optim/adam.hpp>

namespace ml {

void declare(OptionSet& set, std::string_view model, OptimizerOptions& options) {
  const auto key = [model](const char* name) { return concat(model, ".", name); };
  set.add(key("learning_rate"), options.learning_rate,
          "The learning rate at the start of training.")
      .above(0)
      .at_most(1);
  set.add(key("final_rate_share"), options.final_rate_share,
          "The learning rate at the end of training, as a fraction of the first.")
      .between(0, 1);
  set.add(key("rate_decay"), options.rate_decay, {"linear", "cosine"},
          "The schedule on which the learning rate decays.");
  set.add(key("weight_decay"), options.weight_decay, "AdamW's decoupled weight decay.").at_least(0);
  set.add(key("max_gradient_norm"), options.max_gradient_norm,
          "The maximum norm of the gradient, which is clipped to it; 0 turns clipping off.")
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
