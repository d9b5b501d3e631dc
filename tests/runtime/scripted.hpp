#pragma once

#include <memory>

#include <ml/runtime/adviser.hpp>

namespace ml::test {

// Gives what the test has it give.
struct Scripted final : runtime::Adviser {
  explicit Scripted(const Advice* script) : advice(script) {}
  std::unique_ptr<Adviser> clone() const override { return std::make_unique<Scripted>(*this); }
  Advice advise(const Situation&) override { return *advice; }

  const Advice* advice;
};

inline runtime::AdviserFactory scripted(const Advice* script) {
  return [script](const runtime::Bundle&) { return std::make_unique<Scripted>(script); };
}

}  // namespace ml::test
