#pragma once

#include "passes/edit.h"
#include "verify/model_under_test.h"

namespace opfit {

// How a port of a changed model stands to the same port of the reference. Verification redoes the change on tensors,
// apart from the passes that made it in the graph.
struct PortChange {
  size_t index = 0;  // among the changed model's ports
  Encoding before;
  Encoding after;
  std::optional<Perm> perm;     // axis i of the new port is axis perm[i] of the old
  Preprocessing preprocessing;  // its channel axis is one of the old port
  // Of an output that was split: the encodings of the ports from `index` on, which give it when joined along an axis.
  std::vector<Encoding> pieces;
  int split_axis = 0;  // one of the new ports

  bool is_plain() const;
  Tensor forward(const Tensor& old_value) const;
  Tensor backward(const Tensor& new_value) const;
};

// One entry for each port of the reference.
struct IoMap {
  std::vector<PortChange> inputs;
  std::vector<PortChange> outputs;
  Strings notes;

  static IoMap identity(size_t input_count, size_t output_count);
  // For two files that nothing more is known of: ports are paired by name, else by place, and may differ in element
  // type or in where their channels are. Further ports of either one must be state, and those of the reference must
  // be hidden in the other. Refuses what cannot be paired.
  static IoMap between(const ModelUnderTest& reference, const ModelUnderTest& other);

  Tensors to_changed_inputs(const Tensors& reference_inputs) const;
  Tensors to_reference_inputs(const Tensors& changed_inputs) const;
  Tensors to_reference_outputs(const Tensors& changed_outputs) const;
};

}  // namespace opfit
