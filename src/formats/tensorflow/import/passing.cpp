#include "formats/tensorflow/import/structure.h"

namespace opfit::tensorflow::importing {
namespace {

Outcome pass_on(Builder&, const Node& n) { return n.input(0); }

// The reader has made constants of all others.
Outcome import_const(Builder&, const Node&) { return refuse("it holds strings or handles, and not numbers"); }

Outcome import_ensure_shape(Builder&, const Node& n) {
  const Value x = n.input(0);
  if (!n.attributes.has("shape")) return x;
  const Ints sizes = n.attributes.integers("shape");
  bool fits = std::ssize(sizes) == x.rank();
  for (int axis = 0; fits && axis < x.rank(); ++axis) fits = sizes[axis] < 0 || may_equal(x.dim(axis), sizes[axis]);
  return fits ? Outcome(x) : refuse("it demands the shape {}, but gets {}", sizes, x.shape());
}

Outcome import_variable_shape(Builder& b, const Node& n) {
  return b.dims(n.input(0).shape(), n.attributes.text("out_type", "int32") == "int64" ? DType::int64 : DType::int32);
}

Outcome import_resource_gather(Builder& b, const Node& n) {
  const int64_t batch_dims = n.attributes.integer("batch_dims", 0);
  require(batch_dims == 0, "batch_dims is {}; only 0 is supported", batch_dims);
  return b.gather(n.input(0), n.input(1), 0);
}

}  // namespace

CheckedConverters passing_converters() {
  return {
      {"CheckNumerics", pass_on, "message"},
      {"Const", import_const, "dtype value"},
      {"EnsureShape", import_ensure_shape, "shape"},
      {"Identity", pass_on},
      {"PlaceholderWithDefault", pass_on, "dtype shape"},
      {"PreventGradient", pass_on, "message"},
      {"Print", pass_on, "U first_n message summarize"},
      {"ReadVariableOp", pass_on, "dtype"},
      {"RefIdentity", pass_on},
      {"ResourceGather", import_resource_gather, "batch_dims dtype validate_indices"},
      {"Snapshot", pass_on},
      {"StopGradient", pass_on},
      {"VarHandleOp", pass_on},
      {"Variable", pass_on},
      {"VariableShape", import_variable_shape, "out_type"},
      {"VariableV2", pass_on},
  };
}

}  // namespace opfit::tensorflow::importing
