#pragma once

#include "graph/graph.h"

namespace opfit {

// What one call of a model will take, worked out from its shapes.
struct Forecast {
  double work = 0;           // multiplications, and elements written
  double largest_bytes = 0;  // of one dynamic tensor
  double port_bytes = 0;     // of the inputs and outputs, which a recorded call keeps
  int starved_layers = 0;    // whose input is empty, or too small for their window or their statistics
};

// Infers the types of an imported graph anew from these sizes, which shows what the symbols hid: 20 rows meeting 21,
// say. Nothing if a core op is known to fail.
std::optional<Forecast> forecast(const Graph& graph, const Bindings& sizes);

}  // namespace opfit
