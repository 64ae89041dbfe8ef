#pragma once

#include "graph/model.h"

namespace opfit {

// What each layer of a model's main graph costs, in that graph's order. A dynamic batch counts as 1.
struct Workload {
  // Of its convolutions and matrix products. Other dynamic sizes count as 1 too, and a layer that cannot be imported as
  // nothing.
  std::vector<double> multiply_adds;
  // Of the activations that are held while it runs. Unset if an input has other dynamic sizes.
  std::optional<Ints> live_bytes;
  std::vector<bool> is_constant;  // it reads only weights and shapes, so a runtime computes it once
};

// `model` is as read, or lowered to `format`.
Workload workload_of(const Model& model, Dialect format);

// The fewest parts into which a runtime must split the layers on the target, because the CPU's lie between them.
int64_t count_trips(const Graph& graph, const std::vector<bool>& on_target, const Workload& workload);

}  // namespace opfit
