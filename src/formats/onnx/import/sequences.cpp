#include <algorithm>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/sequence_holder.h"

namespace opfit::onnx::importing {
namespace {

Dim length_of(Value sequence) {
  const Values tensors = tensors_of(sequence);
  const Holding holding = holding_of(sequence);
  return holding == Holding::elements ? std::ssize(tensors)
         : holding == Holding::rows   ? tensors[0].dim(0)
                                      : tensors[1].dim(0) - 1;
}

// Resolves a position that may be negative. With `beyond` = 1, the position after the last element is valid too.
Dim position_in(Builder& b, Value position, Dim length, int64_t beyond = 0) {
  const Value scalar = b.cast(b.reshape(position, {}), DType::int64);
  if (!scalar.is_constant()) {
    return single_size(b, b.select(b.less(scalar, 0.0), b.plus(scalar, b.dim(length)), scalar));
  }
  const int64_t given = scalar.constant().ints()[0];
  require(!length.is_known() || (given >= -length.value() && given < length.value() + beyond),
          "position {} is outside a sequence of {}", given, length);
  return given < 0 ? length + given : given;
}

// A value for each element, where their number is fixed.
std::optional<Values> elements_of(Builder& b, Value sequence) {
  const Values tensors = tensors_of(sequence);
  if (holding_of(sequence) == Holding::elements) return tensors;
  if (holding_of(sequence) == Holding::ragged || !tensors[0].dim(0).is_known()) return std::nullopt;
  Values rows;
  for (int64_t i = 0; i < tensors[0].dim(0).value(); ++i) rows.push_back(b.pick(tensors[0], 0, i));
  return rows;
}

Outcome import_construct(Builder& b, const Node& n) { return sequence_of(b, n, n.inputs); }

Value equal_pieces(Builder& b, const Node& n, int axis, Dim count, Dim length) {
  const Value x = n.input(0);
  const bool keeps_axis = n.optional_input(1) || n.attributes.flag("keepdims", true);
  const Shape parted = joined(part_of(x.shape(), 0, axis), keeps_axis ? Shape{count, length} : Shape{count});
  const Value rows = b.reshape(x, joined(parted, part_of(x.shape(), axis + 1, x.rank())));
  return sequence_of_rows(b, n, b.transpose(rows, Perm::moving(rows.rank(), axis, 0)));
}

// A subgraph indexes the sequence at run time, which is easier with one tensor than with a value for each element.
bool is_read_by_subgraph(const Node& n) {
  return std::ranges::any_of(n.output().users(), [](const Node* user) { return !user->bodies.empty(); });
}

Outcome split_by_lengths(Builder& b, const Node& n, int axis, Value lengths) {
  const Value x = n.input(0);
  const Dim count = lengths.dim(0);
  if (count.is_known() && !is_read_by_subgraph(n)) return sequence_of(b, n, b.split(x, axis, sizes_in(b, lengths)));
  if (holds_only(lengths, 1)) return equal_pieces(b, n, axis, x.dim(axis), 1);
  return sequence_of(b, n, RaggedList::of_pieces(b, x, axis, lengths));
}

Outcome import_split_to_sequence(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value split = n.optional_input(1);
  const int axis = axis_attribute(n, 0);
  if (split && split.rank() > 0) return split_by_lengths(b, n, axis, split);

  const Dim size = x.dim(axis);
  const Dim piece = split ? single_size(b, split) : 1;
  const Dim count = ceil_div(size, piece);
  if (!count.is_known() || is_read_by_subgraph(n)) {
    if (count * piece == size) return equal_pieces(b, n, axis, count, piece);
    const Value left = b.minus(b.dim(size), b.times(b.iota(count), b.dim(piece)));
    return sequence_of(b, n, RaggedList::of_pieces(b, x, axis, b.minimum(left, b.dim(piece))));
  }
  Values pieces = b.split(x, axis, split_sizes(size, piece, count.value()));
  if (!split && !n.attributes.flag("keepdims", true)) {
    for (Value& each : pieces) each = b.squeeze(each, {axis});
  }
  return sequence_of(b, n, pieces);
}

Outcome import_at(Builder& b, const Node& n) {
  const Value sequence = n.input(0);
  const Values tensors = tensors_of(sequence);
  if (holding_of(sequence) == Holding::rows)
    return b.add(Gather{.wraps = true}, {tensors[0], b.reshape(n.input(1), {})});
  const Dim position = position_in(b, n.input(1), length_of(sequence));
  if (holding_of(sequence) == Holding::elements && position.is_known()) return tensors[position.value()];
  return as_ragged(b, sequence).at(b, position);
}

Outcome import_insert(Builder& b, const Node& n) {
  const Value sequence = n.input(0);
  const Dim length = length_of(sequence);
  const Dim position = n.optional_input(2) && length != 0 ? position_in(b, n.input(2), length, 1) : length;
  std::optional<Values> elements = position.is_known() ? elements_of(b, sequence) : std::nullopt;
  if (!elements) return sequence_of(b, n, as_ragged(b, sequence).with(b, position, n.input(1)));
  elements->insert(elements->begin() + position.value(), n.input(1));
  return sequence_of(b, n, *elements);
}

Outcome import_erase(Builder& b, const Node& n) {
  const Value sequence = n.input(0);
  const Dim position = position_in(b, n.optional_input(1) ? n.input(1) : b.dim(-1), length_of(sequence));
  std::optional<Values> elements = position.is_known() ? elements_of(b, sequence) : std::nullopt;
  if (!elements) return sequence_of(b, n, as_ragged(b, sequence).without(b, position));
  elements->erase(elements->begin() + position.value());
  return sequence_of(b, n, *elements);
}

Outcome import_length(Builder& b, const Node& n) { return b.dim(length_of(n.input(0))); }

Outcome import_concat_from_sequence(Builder& b, const Node& n) {
  const Value sequence = n.input(0);
  const Values tensors = tensors_of(sequence);
  require(!tensors.empty(), "the sequence is empty");
  const bool stacks = n.attributes.flag("new_axis");
  const auto axis_in = [&](int rank) { return resolve_axis(n.attributes.integer("axis"), rank + (stacks ? 1 : 0)); };
  if (holding_of(sequence) == Holding::elements) {
    const int axis = axis_in(tensors[0].rank());
    return stacks ? b.stack(tensors, axis) : b.concat(tensors, axis);
  }

  Value stack = tensors[0];
  if (holding_of(sequence) == Holding::ragged) {
    const RaggedList list = as_ragged(b, sequence);
    const int axis = axis_in(list.rank());
    if (!stacks && list.sizes[axis] == kVaries) return list.joined_along(b, axis);
    stack = list.stacked(b);
  }
  const int axis = axis_in(stack.rank() - 1);
  const Value moved = b.transpose(stack, Perm::moving(stack.rank(), 0, axis));
  if (stacks) return moved;
  Shape shape = part_of(stack.shape(), 1, stack.rank());
  shape[axis] = shape[axis] * stack.dim(0);
  return b.reshape(moved, shape);
}

}  // namespace

CheckedConverters sequence_ops() {
  return {
      {"ConcatFromSequence", import_concat_from_sequence, "axis new_axis"},
      {"SequenceAt", import_at},
      {"SequenceConstruct", import_construct},
      {"SequenceEmpty", import_construct, "dtype"},
      {"SequenceErase", import_erase},
      {"SequenceInsert", import_insert},
      {"SequenceLength", import_length},
      {"SplitToSequence", import_split_to_sequence, "axis keepdims"},
  };
}

}  // namespace opfit::onnx::importing
