#pragma once

#include "graph/graph.h"

namespace opfit::tflite {

// A file gives every dynamic dimension a placeholder size. LiteRT prepares the graph with those before the user can
// resize anything, so they must be consistent with each other.
class Placeholders {
 public:
  // `suggested` has a shape for each input, or is empty.
  Placeholders(const Graph& graph, const std::vector<Ints>& suggested);

  Ints shape_of(Value value) const;

 private:
  Bindings sizes_;
};

}  // namespace opfit::tflite
