#pragma once

#include <cstdint>
#include <memory>

#include <ml/core/device/graph.hpp>

#include "core/device/cuda/kernel_graph.hpp"

namespace ml::cuda {

// A run's place in a population: up to kMaxPopulation runs on one card whose iterations have one
// shape. The runs that are in repeat() go through their iterations together, a round at a time, and
// the others are masked out. So none waits for one that validates, has stopped or has failed.
class PopulationMember {
 public:
  // Joins the first population of its shape that has room, or starts one.
  PopulationMember(Device device, const KernelGraphs& parts);
  ~PopulationMember();
  PopulationMember(const PopulationMember&) = delete;
  PopulationMember& operator=(const PopulationMember&) = delete;

  bool is_alone() const;

  // Runs `count` iterations after what this thread has queued, and waits for them. `alone` queues
  // one, for the rounds in which no other run takes part.
  void repeat(std::int64_t count, const Step& alone);

 private:
  class Population;
  struct Run;
  std::shared_ptr<Run> run_;
  std::shared_ptr<Population> population_;
};

}  // namespace ml::cuda
