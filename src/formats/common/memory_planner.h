#pragma once

#include "graph/model.h"

namespace opfit {

// A buffer that is held from one step of a run to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

Ints live_bytes(const std::vector<Lifetime>& buffers, size_t steps);  // for each step

// The bytes of a tensor, capped so that no sum over a model can overflow.
int64_t tensor_bytes(const Ints& sizes, int element_bytes);
int64_t rounded_up(int64_t number, int64_t multiple);

// The fields are those of MemoryNeed.
struct MemoryPlan {
  int64_t running = 0;
  int64_t loading = 0;
  int64_t bookkeeping = 0;
  bool is_estimate = false;
  Ints layer_bytes;  // for each layer of the main graph, what is held while it runs, without the bookkeeping
};

struct MemoryQuestion {
  const Model& model;                  // in the format's ops
  const std::vector<bool>& on_target;  // for each layer of the main graph
  bool is_as_read = false;             // the file itself will run, and not one that is written from `model`
};

// Works out how much RAM a model needs on one runtime or compiler. A profile names it. May refuse.
struct MemoryPlanner {
  std::string_view name;
  MemoryPlan (*plan)(const MemoryQuestion& question);
};

}  // namespace opfit
