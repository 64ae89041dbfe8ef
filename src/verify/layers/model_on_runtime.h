#pragma once

#include "runtime/runtime_process.h"
#include "support/platform/process.h"
#include "verify/layers/graph_index.h"

namespace opfit {

// A model on a runtime, of which any subgraph can be run.
struct ModelOnRuntime {
  const GraphIndex& model;
  RuntimeProcess& process;
  Runtime runtime;

  // Runs the layers that make `wanted` from `feed` and the model's inputs, as one model with no further outputs.
  // Quantized tensors come with their scales. Refuses if the runtime fails.
  Feed compute(const Values& wanted, const Feed& feed = {}) const;
};

Path write_subgraph(const Model& subgraph, const Path& folder, const Path& name_like);
Tensors run_subgraph(const Subgraph& subgraph, const Path& name_like, RuntimeProcess& process, const Runtime& runtime);

// The result of `work`, or nothing if a runtime refuses it. A hang is passed on.
template <class Work>
auto if_it_runs(const Work& work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Hang&) {
    throw;
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

// Calls `work` on the tensors, and on halves of them where it refuses, to get past layers that cannot run in a
// subgraph.
void in_parts_that_run(const Values& tensors, const std::function<void(const Values&)>& work);

}  // namespace opfit
