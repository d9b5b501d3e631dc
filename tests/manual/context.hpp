// What the manual's snippets use and do not declare. They are compiled, and never linked.
#pragma once

#include <iostream>
#include <vector>

#include <torch/nn/module.h>

#include <ml/ml.hpp>

extern ml::Device device;
extern ml::Bars bars;
extern ml::Bars history;
extern ml::Bar bar;
extern ml::Bar other_bar;
extern ml::Market market;
extern ml::Spans spans;
extern ml::Strategy my_rule;
extern ml::Series series;
extern ml::dqn::Trainer trainer;
extern at::Tensor rows;
extern at::Tensor samples;
extern at::Tensor lengths;
extern std::vector<double> funding_rates;
extern std::vector<ml::runtime::Trade> fills;
extern double equity;
extern int instruments;

struct MyModule : torch::nn::Module {
  at::Tensor forward(const at::Tensor& observations);
};

std::shared_ptr<MyModule> make_my_module(int inputs, int outputs);
std::unique_ptr<ml::Recipe> make_my_recipe(ml::Domain domain);
std::shared_ptr<ml::Environment> make_my_environment(int count);
