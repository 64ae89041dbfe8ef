#pragma once

#include "graph/patch.h"
#include "ops/all.h"
#include "support/error.h"

namespace opfit {

// A value, or a number that becomes a constant of the other operand's dtype (quantized, if that one is).
struct Operand {
  Operand(Value given) : value(given) {}
  Operand(double given) : number(given) {}
  Value value;
  double number = 0;
};

class Builder;

// Rebuilds one node in `b`. Gets the new values for the node's inputs, and returns the new values for its outputs.
using Translator = std::function<Values(Builder& b, const Node& node, const Values& inputs)>;

// Builds a patch with NumPy-like calls. Each node's types are inferred and checked as it is added, and invalid
// arguments throw a Refusal. Axes may be negative here.
class Builder : public Patch {
 public:
  // Adds a core op, folding it where possible:
  //  - an op on constants becomes a constant, and shape arithmetic becomes a Dims op;
  //  - an op that changes nothing returns its input; two Reshapes, Transposes or Reinterprets become one;
  //  - a movement op on Dequantize(constant) is applied to the constant instead.
  // `result` is the encoding of a quantized arithmetic op's output; by default, that of its first quantized input.
  Value add(const Op& op, const Values& inputs, const Encoding& result = {});
  Value add(const Op& op, Value input, const Encoding& result = {}) { return add(op, Values{input}, result); }
  Values add_all(const Op& op, const Values& inputs, const Encoding& result = {});
  Values add_verbatim(const Op& op, const Values& inputs, const Encoding& result = {});  // never folds

  Values copy(const Node& node, const Values& inputs);            // of any dialect, with its sources and bodies
  Values inline_graph(const Graph& graph, const Values& inputs);  // a core graph; its symbols follow the inputs
  Values translate(const Graph& graph, const Values& inputs, const Translator& each_node);

  // As Patch::replace, but keeps the symbols that `node` defined. Returns the inserted nodes.
  std::vector<Node*> apply(Graph& graph, Node& node, const Outcome& outcome);

  // Constants. Patch::constant takes any tensor.
  Value scalar(double number, DType dtype = DType::float32);
  Value ints(const Ints& numbers, DType dtype = DType::int64);
  Value like(Value other, double number);  // a scalar constant to use as an operand together with `other`
  Value full(const Shape& shape, double number, DType dtype = DType::float32);

  // Conversions between symbolic sizes and tensors.
  Value dims(const Shape& values, DType dtype = DType::int64);  // rank 1; a constant if all are known
  Value dim(Dim value, DType dtype = DType::int64);             // rank 0
  Value iota(Dim count, DType dtype = DType::int64);
  // The elements of a small integer tensor, as Dims. Those known only at run time become new symbols, which may be
  // negative unless `are_sizes` is set.
  Shape to_dims(Value x, bool are_sizes = false);

  // Elementwise. Operands are broadcast as in NumPy.
  Value unary(UnaryFn fn, Value x, const Encoding& result = {});
  Value binary(BinaryFn fn, Operand a, Operand b, const Encoding& result = {});
  Value floor_of_quotient(Value x, Value y);  // floor_div, built from div
  Value plus(Operand a, Operand b) { return binary(BinaryFn::add, a, b); }
  Value minus(Operand a, Operand b) { return binary(BinaryFn::sub, a, b); }
  Value times(Operand a, Operand b) { return binary(BinaryFn::mul, a, b); }
  Value divide(Operand a, Operand b) { return binary(BinaryFn::div, a, b); }
  Value minimum(Operand a, Operand b) { return binary(BinaryFn::min, a, b); }
  Value maximum(Operand a, Operand b) { return binary(BinaryFn::max, a, b); }
  Value equal(Operand a, Operand b) { return binary(BinaryFn::equal, a, b); }
  Value less(Operand a, Operand b) { return binary(BinaryFn::less, a, b); }
  Value less_equal(Operand a, Operand b) { return binary(BinaryFn::less_equal, a, b); }
  Value select(Value condition, Operand if_true, Operand if_false);
  Value clip(Value x, double low, double high);
  Value relu(Value x) { return clip(x, 0, kInfinity); }
  Value cast(Value x, DType to);

  // Quantization. Each returns its input if there is nothing to do.
  Value dequantize(Value x);
  Value convert(Value x, const Encoding& to);  // the same real values: quantizes, dequantizes or casts

  // Movement.
  Value reshape(Value x, const Shape& shape);  // one size may be -1
  Value squeeze(Value x, const Ints& axes);
  Value unsqueeze(Value x, const Ints& axes);          // axes of the result
  Value with_rank(Value x, int rank);                  // adds leading axes of size 1
  Value along_axis(Value vector, int axis, int rank);  // [C] as [1, C, 1, 1], say
  Value transpose(Value x, const Perm& perm);
  Value slice(Value x, int axis, Range range);
  Value slice(Value x, int axis, Dim start, Dim count) { return slice(x, axis, Range{start, count}); }
  Value pick(Value x, int axis, Dim index);  // drops the axis
  Value reverse(Value x, int axis);
  Values split(Value x, int axis, const Shape& sizes);
  Value concat(const Values& parts, int axis);
  Value stack(const Values& parts, int axis);
  Value pad(Value x, const Shape& before, const Shape& after, PadMode mode = PadMode::constant,
            double value = 0);                      // a negative amount crops
  Value broadcast_to(Value x, const Shape& shape);  // NumPy's rule, both ways, as ONNX's Expand
  Value gather(Value x, Value indices, int axis);

  Value reduce(ReduceFn fn, Value x, const Ints& axes, bool keep_dims = true, const Encoding& result = {});
  Value matmul(Value a, Value b);  // NumPy's rule, vectors included

  // Control flow. `make_body` gets a new Builder and the subgraph's inputs, one for each argument, and returns the
  // subgraph's outputs. It must not use any other outer value or symbol. Constant arguments stay constants. If the
  // condition is constant, the chosen branch is inlined into this Builder.
  using BodyMaker = std::function<Values(Builder& body, const Values& inputs)>;
  Values branch(Value condition, const Values& arguments, const BodyMaker& make_then, const BodyMaker& make_else);
  // The body's inputs and outputs are as for Loop. `most_trips` is the maximum trip count and `go_on` the initial
  // condition; either may be null, for no limit. If a loop-carried value changes its shape between iterations, the body
  // is built again with symbols for the sizes that change.
  Values loop(Value most_trips, Value go_on, const Values& carried, const Values& unchanging,
              const BodyMaker& make_body);
};

bool is_weights(Value x);  // a constant or the Dequantize of one; reads no elements

// The real values of a constant, or of the Dequantize of one.
std::optional<Tensor> known_values(Value x);
std::optional<double> known_scalar(Value x);  // if all its elements are the same known number
std::optional<Shape> known_dims(Value x);     // the elements of a small integer constant, or of Dims

// Rebuilds a graph by calling `translate` on each node, which can keep a node as it is with Builder::copy. Ports and
// value names are kept.
Graph rebuilt(const Graph& graph, const Translator& translate);

}  // namespace opfit
