#pragma once

#include "opfit/compare.h"

namespace opfit {

struct ReduceOptions {
  std::string model;
  std::string output;  // in the model's format; its inputs go beside it, with ".inputs.npz" added to the name
  std::vector<std::string> shapes;
  // With {} for a model's path. It must keep failing with the same status. Empty: the runtimes in `verify` must keep
  // differing.
  std::vector<std::string> command;
  std::string match;  // what the command must also print, as a pattern for grep -E
  bool replace_weights = false;
  VerifyOptions verify;
};

struct ReduceResult {
  std::string symptom;
  int64_t layers_before = 0;
  std::vector<LayerName> layers;  // those that remain, as the original file has them
  int64_t trials = 0;
  std::vector<std::string> notes;
  std::vector<std::string> files;
};

// Throws an Error if the model shows no fault to begin with.
ReduceResult reduce(const ReduceOptions& options);

}  // namespace opfit
