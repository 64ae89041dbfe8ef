#pragma once

#include <functional>

#include "opfit/common.h"

namespace opfit {

struct ProbeOptions {
  std::string output;                // the profile to write
  std::vector<std::string> command;  // the compiler, with {} where a model's path goes
  std::string format;                // of the models; empty: tflite
  std::string type;                  // of the models; empty: int8 for TFLite, else float32
  int opset = 0;
  // A model is accepted if the command ends with status 0, prints a match of `accept` and prints none of `reject`.
  std::string accept;
  std::string reject;
  std::string fallback;           // as in a profile; empty: cpu for TFLite, else none
  std::optional<double> timeout;  // in seconds, for each call
  bool thorough = false;
  std::function<void(int calls, const std::string& op)> progress;
};

struct ProbeResult {
  std::string output;
  int calls = 0;
  int limits = 0;
  std::vector<std::string> accepted_ops;
  std::vector<std::string> refused_ops;
  std::vector<std::string> warnings;
};

// Learns a target profile by giving a compiler models of one op. Throws Error.
ProbeResult probe(const ProbeOptions& options);

}  // namespace opfit
