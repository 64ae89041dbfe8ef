#pragma once

#include "language/generate.h"

// Runs decoders on the same passages, and measures how far apart their predictions are.
namespace opfit {

// A passage, and how many of its tokens are read at a time.
struct Reading {
  Passage passage;
  Ints steps;
};

// The first reading is of a greedy continuation: its first step is the prompt, and each further one a single token.
using Script = std::vector<Reading>;

struct Predictions {
  std::vector<Tensors> logits;  // for each reading, those of each step
  Tensors further_outputs;      // of the very first step
};

// Reads a passage in two steps, so that the second has both a cache and several new tokens.
Reading in_two_steps(Passage passage, const TextInterface& model);

// Makes the first reading of a script, and its predictions. It stops early at one of `ends`.
Reading greedy_reading(Decoder& decoder, Passage prompt, int64_t count, const Ints& ends, Predictions& predictions);

// Adds the predictions for the readings that `predictions` does not have yet.
void predict(Decoder& decoder, std::span<const Reading> script, Predictions& predictions);

struct Divergence {
  int64_t positions = 0;
  double kl = 0;          // the mean, in nats; infinite for NaN
  double confidence = 0;  // the mean KL of the expected predictions from a blind guess
  double same_top_token = 0;
  int64_t generated = 0;
  int64_t same_tokens = 0;
};

// Over the readings that both have.
Divergence divergence(const Predictions& expected, const Predictions& got);

}  // namespace opfit
