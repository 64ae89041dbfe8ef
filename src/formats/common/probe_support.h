#pragma once

#include "graph/attributes.h"

namespace opfit {

// Ops that files contain but that opfit's lowering does not write, so that `probe` must build them directly.
struct NativeOps {
  std::string_view ops;  // separated by commas; each takes the same operands
  std::vector<Shape> inputs;
  std::vector<Shape> outputs;
  Attributes attributes;
  Tensors constants;  // further operands, after the inputs
  bool constants_come_first = false;
  bool gives_booleans = false;
  bool needs_floats = false;
  int first_opset = 0;
};

// What `probe` needs to know to write models of one op in a format.
struct ProbeSupport {
  bool is_default = false;             // of --format
  std::string_view types = "float32";  // the choices of --type, separated by commas, the default first
  std::string_view fallback = "none";  // the default of --fallback
  bool layers_take_bias = true;        // convolutions and matrix products, as a third operand
  bool arg_reduce_keeps_axis = true;
  std::vector<NativeOps> (*native_ops)() = [] { return std::vector<NativeOps>(); };
};

}  // namespace opfit
