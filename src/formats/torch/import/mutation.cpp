#include "formats/common/unique_names.h"
#include "formats/torch/import/call.h"
#include "formats/torch/nodes.h"
#include "support/limits.h"

// The nodes with which the reader spells out in-place ops, and Core ATen's own forms of them.
namespace opfit::torch {
namespace {

Value with_selected(Builder& b, Call& c, Value x, Value part) {
  const int axis = c.axis("dim", x.rank());
  return overwritten(b, x, axis, {wrapped(c.size("index"), x.dim(axis)), 1}, b.unsqueeze(part, {axis}));
}

Value with_slice(Builder& b, Call& c, Value x, Value part) {
  const int axis = c.axis("dim", x.rank(), 0);
  return overwritten(b, x, axis, slice_range(c, x.dim(axis)), part);
}

// For any view: applied to the positions of the base's elements, it tells where each written element goes.
Value with_scattered(Builder& b, const Call& c, const std::string& view, Value x, Value written, size_t part) {
  Node of_positions = c.node;
  const int64_t parts = c.node.attributes.integer("parts", 1);
  require(parts > 0 && parts <= limits::kNodes, "its view has {} parts", parts);
  of_positions.outputs.resize(parts, c.node.output());
  of_positions.inputs[0] = b.reshape(b.iota(x.type().count()), x.shape());
  Call call(b, of_positions);
  const Outcome positions = import_op(b, call, view);
  require(positions && part < positions.values.size(), "{} cannot be written through", view);
  const Values operands{b.reshape(x, {-1}), b.reshape(positions.values[part], {-1, 1}), b.reshape(written, {-1})};
  return b.reshape(b.add(ScatterND{}, operands), x.shape());
}

Outcome import_write_through_view(Builder& b, Call& c) {
  const std::string view = parse_target(c.text("view")).op;

  const Value x = c.tensor("self");
  const Value written = c.tensor("written");
  const auto part = static_cast<size_t>(c.integer("part"));
  for (const std::string& name : c.unread()) c.ignore({name});  // the view's own node answers for them

  if (view == "slice") return with_slice(b, c, x, written);
  if (view == "select") return with_selected(b, c, x, written);
  if (is_among(view,
               {"expand", "expand_as", "broadcast_to", "broadcast_tensors", "meshgrid", "unfold", "as_strided"}) &&
      (view == "unfold" || view == "as_strided" || written.type().count() != x.type().count())) {
    return refuse("it writes to a view from {}, whose elements may overlap; clone() the view first", view);
  }
  if (is_among(view, {"chunk", "diagonal", "mT", "moveaxis", "movedim", "narrow", "numpy_T", "permute", "split",
                      "split_with_sizes", "swapaxes", "swapdims", "t", "tensor_split", "transpose", "unbind",
                      "unsafe_chunk", "unsafe_split"})) {
    return with_scattered(b, c, view, x, written, part);
  }
  return b.reshape(written, x.shape());  // all other views keep the elements in their order
}

Outcome import_diagonal_scatter(Builder& b, Call& c) {
  c.ignore({"offset", "dim1", "dim2"});  // the diagonal's op converter reads them
  return with_scattered(b, c, "diagonal", c.self(), c.operand("src"), 0);
}

Outcome import_uncertain_write(Builder&, Call& c) {
  return refuse(
      "{} may give a view or a copy, so it is not certain what a later in-place op changes; export Core ATen, with "
      "program.run_decompositions()",
      c.text("view"));
}

// State is a float32 input and output that hold the buffer's difference from its initial value, so zeros reset it.
Value offset_by(Builder& b, BinaryFn fn, Value x, Value initial) {
  x = b.cast(x, DType::float32);
  return known_scalar(initial) == 0.0 ? x : b.binary(fn, x, b.cast(initial, DType::float32));
}

Outcome import_read_buffer(Builder& b, Call& c) {
  const Value carried = c.optional_tensor("carried");  // missing if a cut has left out the write
  return carried ? offset_by(b, BinaryFn::add, carried, c.tensor("initial")) : c.tensor("initial");
}

Outcome import_write_buffer(Builder& b, Call& c) {
  c.ignore({"previous"});
  return offset_by(b, BinaryFn::sub, c.tensor("value"), c.tensor("initial"));
}

}  // namespace

Value overwritten(Builder& b, Value x, int axis, const Range& range, Value part) {
  part = b.cast(part, x.dtype());
  if (range.count == 0) return x;
  if (range.step != 1) {
    const Value cells = b.plus(b.times(b.iota(range.count), b.dim(range.step)), b.dim(range.start));
    const Perm first = Perm::moving(x.rank(), axis, 0);
    const Value y = b.add(ScatterND{}, {b.transpose(x, first), b.unsqueeze(cells, {1}), b.transpose(part, first)});
    return b.transpose(y, first.inverse());
  }
  const Dim end = range.start + range.count;
  Values parts;
  if (range.start != 0) parts.push_back(b.slice(x, axis, 0, range.start));
  parts.push_back(part);
  if (end != x.dim(axis)) parts.push_back(b.slice(x, axis, end, x.dim(axis) - end));
  return b.concat(parts, axis);
}

void expose_state(Graph& graph) {
  UniqueNames names;
  for (const Port& port : graph.inputs()) names.claim(port.name);
  for (const Port& port : graph.outputs()) names.claim(port.name);
  for (Node* write : graph.nodes()) {
    if (write->type != kWriteBuffer || !write->has_effects) continue;
    Node* read = write->input(2).producer();
    if (read == nullptr || read->type != kReadBuffer) continue;
    const Type type = read->output().type().with_dtype(DType::float32);
    graph.set_input(*read, 1, graph.add_input(type, names.like(read->name + "_in")));
    read->attributes.set({kOperands, Strings{"initial", "carried"}});
    graph.add_output(write->output(), names.like(read->name + "_out"));
    write->has_effects = false;
  }
}

Converters mutation_ops() {
  return {
      {kReadBuffer, import_read_buffer},
      {kUncertainWrite, import_uncertain_write},
      {kWriteBuffer, import_write_buffer},
      {kWriteThroughView, import_write_through_view},
      {"copy", [](Builder& b, Call& c) -> Outcome { return b.broadcast_to(c.operand("src"), c.self().shape()); }},
      {"diagonal_scatter", import_diagonal_scatter},
      {"select_scatter", [](Builder& b, Call& c) -> Outcome { return with_selected(b, c, c.self(), c.tensor("src")); }},
      {"slice_scatter", [](Builder& b, Call& c) -> Outcome { return with_slice(b, c, c.self(), c.tensor("src")); }},
  };
}

}  // namespace opfit::torch
