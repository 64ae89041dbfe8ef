#pragma once

#include "opfit/costs.h"
#include "target/costs.h"
#include "target/partition.h"

// What a model costs on a target, and whether it is small enough.
namespace opfit {

// The evidence's source for the causes that hold_to_memory_limit() adds.
constexpr const char* kMemoryLimit = "--memory-limit";

// `model` is lowered for the target, and `partition` is its own.
Costs costs_of(const Profile& target, const Model& model, const Partition& partition);
// The same where the workload is at hand. `is_as_read`: the source's file itself will run.
Costs costs_of(const Profile& target, const Model& model, const Partition& partition, const Workload& workload,
               bool is_as_read);

// If the model needs more than `limit` bytes, clears `partition.runs` and adds the layers at the peak as causes.
void hold_to_memory_limit(Partition& partition, const Graph& graph, const Costs& costs, int64_t limit);

}  // namespace opfit
