#pragma once

#include "graph/graph.h"

namespace opfit::openvino {

// The result of a value-range analysis: how large the values of an integer tensor can get.
struct Extent {
  // Bounds that always hold, given that the model's inputs and sizes fit 32 bits.
  double low = 0;
  double high = 0;
  // An estimate of the magnitude for ordinary inputs: token ids and positions, times the model's constants. The product
  // of two computed values counts as the larger of them, since one is nearly always a mask.
  double usual = 0;
  bool is_table = false;         // it holds only constants, perhaps looked up or moved
  bool is_from_input = false;    // it depends on more than sizes and constants
  bool is_scaled_input = false;  // an input was multiplied, so large inputs overflow 32 bits here

  double magnitude() const;
  bool fits_int32() const;
  bool usually_overflows() const;  // exceeds int32 for ordinary inputs
  bool usually_rounds() const;     // exceeds 2^24, where float32 starts to round
};

// Computes and caches the Extent of each value. The graph must not change while this is in use.
class Extents {
 public:
  explicit Extents(const Graph& graph);
  const Extent& of(Value x);

 private:
  Extent made_by(const Node& node, Value result);
  Extent of_binary(const Node& node);
  Extent of_any(const Values& values);

  ValueMap<Extent> known_;
};

}  // namespace opfit::openvino
