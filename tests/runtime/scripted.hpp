#pragma once

#include <ml/runtime/bundle.hpp>

namespace ml::test {

// Gives what the test has it give.
inline runtime::StrategyLoader scripted(const Target* script) {
  return [script](const runtime::Bundle&) {
    return Strategy([script](const Situation&) { return *script; });
  };
}

}  // namespace ml::test
