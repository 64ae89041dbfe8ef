#pragma once

#include "graph/graph.h"

namespace opfit::openvino {

// How large the values of an integer tensor get.
struct Extent {
  // Bounds that always hold, given that the model's inputs and sizes fit 32 bits.
  double low = 0;
  double high = 0;
  // The magnitude that ordinary inputs lead to: token ids and positions, times the model's constants. A product of
  // two computed values counts as the larger of them, since one is nearly always a mask.
  double usual = 0;
  bool is_table = false;         // it holds only constants, perhaps looked up or moved
  bool is_from_input = false;    // it depends on more than sizes and constants
  bool is_scaled_input = false;  // an input was multiplied, so large inputs overflow 32 bits here

  double magnitude() const;
  bool fits_int32() const;
  bool usually_overflows() const;  // int32
  bool usually_rounds() const;     // in float32
};

// Works out extents as they are asked for. The graph must not change meanwhile.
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
