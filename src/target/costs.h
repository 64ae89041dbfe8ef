#pragma once

#include "graph/model.h"

namespace opfit {

// What each layer of a model's main graph costs, in that graph's order. A dynamic batch counts as 1.
struct Workload {
  // In convolutions and matrix products. Here every dynamic size counts as 1. A layer that cannot be imported has none.
  std::vector<double> multiply_adds;
  // The bytes of all activations that are alive while the layer runs. Unset if more than the batch is dynamic.
  std::optional<Ints> live_bytes;
  std::vector<bool> is_constant;  // it reads only weights and shapes, so a runtime computes it once
};

// `model` is as read, or lowered to `format`.
Workload workload_of(const Model& model, Dialect format);

// How often execution must enter the target: the fewest segments that its layers form, with CPU layers in between.
int64_t count_trips(const Graph& graph, const std::vector<bool>& on_target, const Workload& workload);

}  // namespace opfit
