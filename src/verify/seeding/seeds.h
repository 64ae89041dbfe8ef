#pragma once

#include "graph/graph.h"

namespace opfit {

// The range of the real numbers that a model is given.
enum class Amplitude : uint8_t {
  usual,          // what its first layers expect; else [0, 1], or [-1, 1] for an odd seed
  bytes,          // [0, 255]
  standardized,   // [-3, 3]
  centred_bytes,  // [-128, 128]
  faint,          // [-0.05, 0.05], or a tenth of a quantized range
};
std::string to_string(Amplitude amplitude);  // "from 0 to 255"

struct SeedStyle {
  Amplitude amplitude = Amplitude::usual;
  bool is_cautious = false;  // integers other than indices are 0 or 1, for a model that refuses larger ones
};

// Seeded values for the first `count` inputs of an imported graph, whose dynamic sizes are in `sizes`. They suit what
// the graph does with each input: indices cover their table, lengths their axis, and masks most of their row. Odd
// seeds give the harder inputs, with negative numbers, special tokens and holes in masks.
Tensors seeded_inputs(const Graph& graph, size_t count, const Bindings& sizes, int seed, const SeedStyle& style = {});

}  // namespace opfit
