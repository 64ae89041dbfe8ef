#include "formats/onnx/raise/sequences.h"

#include "formats/onnx/raise/mappings.h"
#include "formats/onnx/raise/operands.h"

namespace opfit::onnx::raising {
namespace {

constexpr std::string_view kElements = "SequenceConstruct";
constexpr std::string_view kNoElements = "SequenceEmpty";
constexpr std::string_view kRows = "SplitToSequence";
constexpr const char* kHolds = "#holds";

bool is_holder(const Node* n) { return n != nullptr && n->attributes.has(kHolds); }

Value held(Builder& b, const Node& n, std::string_view type, const Values& inputs, Attributes attributes) {
  Node holder;
  holder.dialect = Dialect::onnx;
  holder.type = type;
  holder.version = n.version;
  holder.inputs = inputs;
  holder.attributes = std::move(attributes);
  holder.attributes.set({kHolds, 1});
  const Value sequence = b.append(std::move(holder), {Type{Kind::opaque}}).output();
  if (n.outputs.size() == 1) sequence.data().extras = n.output().data().extras;
  return sequence;
}

// Null unless the sequence is held as one tensor.
Value stack_of(Value sequence) {
  const Node* holder = sequence.producer();
  return is_holder(holder) && holder->type == kRows ? holder->input(0) : Value();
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
  if (!count.is_known() && !split) {
    const Value rows = n.attributes.flag("keepdims", true) ? b.unsqueeze(x, {axis + 1}) : x;
    return sequence_of_rows(b, n, b.transpose(rows, Perm::moving(rows.rank(), axis, 0)));
  }
  if (!count.is_known()) return refuse("the number of pieces, {}, must be fixed; fix it with --shape", count);
  Values pieces = b.split(x, axis, split_sizes(x.dim(axis), piece, count.value()));
  if (!split && !n.attributes.flag("keepdims", true)) {
    for (Value& each : pieces) each = b.squeeze(each, {axis});
  }
  return sequence_of(b, n, pieces);
}

Outcome raise_at(Builder& b, const Node& n) {
  if (const Value stack = stack_of(n.input(0))) return b.add(Gather{.wraps = true}, {stack, b.reshape(n.input(1), {})});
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

Outcome raise_length(Builder& b, const Node& n) {
  const Value stack = stack_of(n.input(0));
  return b.dim(stack ? stack.dim(0) : std::ssize(elements_of(n.input(0))));
}

Outcome raise_concat_from_sequence(Builder& b, const Node& n) {
  const bool stacks = n.attributes.flag("new_axis");
  const auto axis_in = [&](int rank) { return resolve_axis(n.attributes.integer("axis"), rank + (stacks ? 1 : 0)); };
  if (const Value stack = stack_of(n.input(0))) {
    const int axis = axis_in(stack.rank() - 1);
    const Value moved = b.transpose(stack, Perm::moving(stack.rank(), 0, axis));
    if (stacks) return moved;
    Shape shape = part_of(stack.shape(), 1, stack.rank());
    shape[axis] = shape[axis] * stack.dim(0);
    return b.reshape(moved, shape);
  }
  const Values elements = elements_of(n.input(0));
  require(!elements.empty(), "the sequence is empty");
  const int axis = axis_in(elements[0].rank());
  return stacks ? b.stack(elements, axis) : b.concat(elements, axis);
}

}  // namespace

Value sequence_of(Builder& b, const Node& n, const Values& elements) {
  return held(b, n, elements.empty() ? kNoElements : kElements, elements,
              n.type == kNoElements ? n.attributes : Attributes());
}

Value sequence_of_rows(Builder& b, const Node& n, Value stack) { return held(b, n, kRows, {stack}, {{"keepdims", 0}}); }

Values elements_of(Value sequence) {
  require(is_holder(sequence.producer()) && !stack_of(sequence), "the sequence's elements are known only at run time");
  return sequence.producer()->inputs;
}

Problems remaining_sequences(const Graph& graph) {
  Problems problems;
  for_each_node(graph, [&](const Node& n) {
    if (!is_holder(&n)) return;
    problems.push_back(
        Problem::at(n, "its sequence is an output, or passes into or out of a subgraph; only tensors may"));
  });
  return problems;
}

OpMappings sequence_ops() {
  return {
      {"ConcatFromSequence", raise_concat_from_sequence, "axis new_axis"},
      {"SequenceAt", raise_at},
      {kElements, raise_construct},
      {kNoElements, raise_construct, "dtype"},
      {"SequenceErase", raise_erase},
      {"SequenceInsert", raise_insert},
      {"SequenceLength", raise_length},
      {kRows, raise_split_to_sequence, "axis keepdims"},
  };
}

}  // namespace opfit::onnx::raising
