#pragma once

#include "opfit/common.h"

namespace opfit {

struct RunOptions {
  std::string model;
  DataOptions data;
  std::vector<std::string> shapes;  // "NAME=1,3,224,224"
  std::string output;               // a .npz or .npy file to write; may be empty
  std::string runtime = "builtin";
  HostOptions host;
  int threads = 0;       // of the built-in engine; 0: all cores
  std::string prompt;    // for a decoder: the text to continue
  int max_tokens = 128;  // the most that a decoder generates
};

struct GeneratedText {
  std::string text;             // without the prompt and special tokens
  std::vector<int64_t> tokens;  // with the end token, if it came
  int64_t prompt_tokens = 0;
  std::string stopped_by;  // "end token", "max tokens" or "full cache"
};

struct RunOutput {
  Array array;
  // The rest are real values: dequantized where the output is quantized.
  double lowest = 0;
  double highest = 0;
  std::vector<double> first_values;
  int64_t highest_at = 0;  // a flat index
};

struct RunResult {
  std::string runtime;  // with its version and device
  int64_t samples = 1;  // the outputs of several are stacked along a new first axis
  double seconds = 0;   // of all runs, without loading
  std::vector<RunOutput> outputs;
  std::optional<GeneratedText> generated;  // with a prompt or an encoder, in place of the outputs
  std::vector<std::string> notes;          // how the inputs were made
};

RunResult run(const RunOptions& options);

}  // namespace opfit
