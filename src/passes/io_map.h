#pragma once

#include "passes/edit.h"

namespace opfit {

// The coarsest numbers that a model computes with.
enum class Precision : uint8_t { full, half, quantized };

struct FixedShape {
  std::string input;  // empty for the only one
  Ints sizes;         // a negative one stays dynamic

  bool operator==(const FixedShape&) const = default;
};

// Maps one input or output of a converted model to the source model's. Verification applies the change to tensors
// with this code rather than with the passes that changed the graph, so that it checks those passes too.
struct PortChange {
  size_t index = 0;  // among the converted model's ports
  Encoding before;
  Encoding after;
  std::optional<Perm> perm;     // axis i of the new port is axis perm[i] of the old
  Preprocessing preprocessing;  // its channel axis is one of the old port
  // For an output that was split: the encodings of its parts, which are the ports from `index` on.
  std::vector<Encoding> pieces;
  int split_axis = 0;  // along which the parts are concatenated, in the new layout
  Floats factors;      // an output was multiplied by these: one for each position along `factor_axis` of the old port
  int factor_axis = 0;

  bool is_plain() const;  // both ports take the same tensor
  Tensor forward(const Tensor& old_value) const;
  Tensor backward(const Tensor& new_value) const;
};

// One entry for each port of the reference.
struct IoMap {
  std::vector<PortChange> inputs;
  std::vector<PortChange> outputs;
  Strings notes;

  static IoMap identity(size_t input_count, size_t output_count);
  static IoMap identity(const Graph& graph) { return identity(graph.inputs().size(), graph.outputs().size()); }

  Tensors to_changed_inputs(const Tensors& reference_inputs) const;
  Tensors to_reference_inputs(const Tensors& changed_inputs) const;
  Tensors to_reference_outputs(const Tensors& changed_outputs) const;
};

}  // namespace opfit
