#include "formats/onnx/raise/mappings.h"
#include "formats/onnx/raise/operands.h"

namespace opfit::onnx::raising {
namespace {

// Core has no sequences. One whose elements are known is held as a SequenceConstruct of them, which is dropped once
// the layers that read it have been raised.
constexpr std::string_view kHolder = "SequenceConstruct";
constexpr std::string_view kEmptyHolder = "SequenceEmpty";

bool is_holder(const Node& n) { return n.dialect == Dialect::onnx && (n.type == kHolder || n.type == kEmptyHolder); }

Value sequence_of(Builder& b, const Node& n, const Values& elements) {
  Node holder;
  holder.dialect = Dialect::onnx;
  holder.type = elements.empty() ? kEmptyHolder : kHolder;
  holder.version = n.version;
  holder.inputs = elements;
  if (n.type == kEmptyHolder) holder.attributes = n.attributes;
  const Value sequence = b.append(std::move(holder), {Type{Kind::opaque}}).output();
  sequence.data().extras = n.output().data().extras;
  return sequence;
}

Values elements_of(Value sequence) {
  require(sequence.producer() && is_holder(*sequence.producer()), "the sequence's elements are known only at run time");
  return sequence.producer()->inputs;
}

int position_in(Value position, size_t count, int64_t beyond = 0) {
  const int64_t given = fixed_int(position, "the position");
  const auto size = static_cast<int64_t>(count);
  require(given >= -size && given < size + beyond, "position {} is outside a sequence of {}", given, size);
  return static_cast<int>(given < 0 ? given + size : given);
}

Outcome raise_construct(Builder& b, const Node& n) { return sequence_of(b, n, n.inputs); }

Outcome raise_split_to_sequence(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value split = n.optional_input(1);
  const int axis = axis_attribute(n, 0);
  if (split && split.rank() > 0) return sequence_of(b, n, b.split(x, axis, sizes_in(b, split)));

  const Dim piece = split ? single_dim(b, split, true) : 1;
  const Dim count = ceil_div(x.dim(axis), piece);
  if (!count.is_known()) return refuse("the number of pieces, {}, must be fixed; fix it with --shape", count);
  Values pieces = b.split(x, axis, split_sizes(x.dim(axis), piece, count.value()));
  if (!split && !n.attributes.flag("keepdims", true)) {
    for (Value& each : pieces) each = b.squeeze(each, {axis});
  }
  return sequence_of(b, n, pieces);
}

Outcome raise_at(Builder&, const Node& n) {
  const Values elements = elements_of(n.input(0));
  return elements[position_in(n.input(1), elements.size())];
}

Outcome raise_insert(Builder& b, const Node& n) {
  Values elements = elements_of(n.input(0));
  const auto place =
      n.optional_input(2) ? elements.begin() + position_in(n.input(2), elements.size(), 1) : elements.end();
  elements.insert(place, n.input(1));
  return sequence_of(b, n, elements);
}

Outcome raise_erase(Builder& b, const Node& n) {
  Values elements = elements_of(n.input(0));
  elements.erase(elements.begin() + position_in(n.optional_input(1) ? n.input(1) : b.dim(-1), elements.size()));
  return sequence_of(b, n, elements);
}

Outcome raise_length(Builder& b, const Node& n) { return b.dim(std::ssize(elements_of(n.input(0)))); }

Outcome raise_concat_from_sequence(Builder& b, const Node& n) {
  const Values elements = elements_of(n.input(0));
  require(!elements.empty(), "the sequence is empty");
  const bool stacks = n.attributes.flag("new_axis");
  const int axis = resolve_axis(n.attributes.integer("axis"), elements[0].rank() + (stacks ? 1 : 0));
  return stacks ? b.stack(elements, axis) : b.concat(elements, axis);
}

}  // namespace

Problems remaining_sequences(const Graph& graph) {
  Problems problems;
  for_each_node(graph, [&](const Node& n) {
    if (!is_holder(n)) return;
    problems.push_back(
        Problem::at(n, "its sequence is an output, or passes into or out of a subgraph; only tensors may"));
  });
  return problems;
}

OpMappings sequence_ops() {
  return {
      {"ConcatFromSequence", raise_concat_from_sequence, "axis new_axis"},
      {"SequenceAt", raise_at},
      {kHolder, raise_construct},
      {kEmptyHolder, raise_construct, "dtype"},
      {"SequenceErase", raise_erase},
      {"SequenceInsert", raise_insert},
      {"SequenceLength", raise_length},
      {"SplitToSequence", raise_split_to_sequence, "axis keepdims"},
  };
}

}  // namespace opfit::onnx::raising
