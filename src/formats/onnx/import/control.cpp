#include "formats/common/control.h"

#include <algorithm>

#include "formats/onnx/fields.h"
#include "formats/onnx/import/branches.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/sequence_holder.h"

namespace opfit::onnx::importing {
namespace {

Values part(const Values& values, int64_t first, int64_t end) {
  require(0 <= first && first <= end && end <= std::ssize(values), "its inputs and outputs do not fit its body's");
  return {values.begin() + first, values.begin() + end};
}

int64_t own_input_count(const Node& n) { return std::ssize(n.inputs) - n.attributes.integer(kCaptures, 0); }

// The trip count and the condition may be declared as vectors of one element.
Value as_declared(Builder& b, Value scalar, const Port& port) {
  return port.value.type().ranked ? b.with_rank(scalar, port.value.rank()) : scalar;
}

void append(Values& values, const Values& more) { values.insert(values.end(), more.begin(), more.end()); }

// Imports a Loop, whose carried and captured values may be sequences.
class LoopImporter {
 public:
  LoopImporter(Builder& b, const Node& n)
      : b_(b),
        n_(n),
        graph_(n.body("body")),
        initial_(part(n.inputs, 2, own_input_count(n))),
        captured_(part(n.inputs, own_input_count(n), std::ssize(n.inputs))) {
    require(graph_.inputs().size() == n.inputs.size() && graph_.outputs().size() > initial_.size(),
            "its inputs and outputs do not fit its body's");
    for (size_t i = 0; i < initial_.size(); ++i) is_scanned_.push_back(is_only_appended_to(i));
  }

  // Starts by treating as many sequences as possible as scan outputs, which keeps the sizes in the body static. Retries
  // with a sequence as loop-carried state if that fails.
  Values import_ops() {
    for (;;) {
      Packing packing(carried_among(initial_));
      learn_element_types(packing);
      std::optional<Values> results;
      while (!results) results = try_with(packing);
      if (std::optional<Values> outputs = with_scanned_sequences(*results)) return *std::move(outputs);
    }
  }

 private:
  bool starts_empty(size_t i) const {
    return holding_of(initial_[i]) == Holding::elements && tensors_of(initial_[i]).empty();
  }

  // Whether state `i` is a sequence that starts empty and that each iteration only appends to. It can then be a scan
  // output, provided that its elements all have one shape.
  bool is_only_appended_to(size_t i) const {
    const Value result = graph_.outputs()[i + 1].value;
    const Node* user = graph_.inputs()[i + 2].value.only_user();
    return starts_empty(i) && user != nullptr && user->type == "SequenceInsert" && !user->optional_input(2) &&
           user == result.producer() && result.users().empty() && result.data().output_uses == 1;
  }

  Values carried_among(const Values& state) const {
    Values carried;
    for (size_t i = 0; i < initial_.size(); ++i) {
      if (!is_scanned_[i]) carried.push_back(state[i]);
    }
    return carried;
  }

  // Imports one iteration. Returns (condition, state..., scan outputs...).
  Values trip(Builder& body, Value number, const Values& state, const Values& captured) const {
    Values inputs{as_declared(body, number, graph_.inputs()[0]),
                  as_declared(body, body.scalar(1, DType::boolean), graph_.inputs()[1])};
    append(inputs, state);
    append(inputs, captured);
    return import_body(body, graph_, inputs, find_converter);
  }

  // Later iterations may read from a sequence that starts empty. Importing the first one on the side shows its element
  // type.
  void learn_element_types(Packing& packing) const {
    bool is_needed = false;
    for (size_t i = 0; i < initial_.size(); ++i) is_needed = is_needed || (starts_empty(i) && !is_scanned_[i]);
    if (!is_needed) return;
    Builder scratch;
    const Outcome first = attempt([&] { return trip(scratch, scratch.dim(0), initial_, captured_); });
    if (first) packing.widen(carried_among(part(first.values, 1, std::ssize(first.values))));
  }

  // Builds the loop. Returns (carried values..., stacked scanned sequences..., scan outputs...), or nothing if
  // `packing` had to be widened and the caller must try again.
  std::optional<Values> try_with(Packing& packing) const try {
    const Values carried = packing.pack(b_, carried_among(initial_));
    const Packing captures(captured_);
    const auto make_body = [&](Builder& body, const Values& in) {
      const int64_t first_captured = 1 + std::ssize(carried);
      Values state = packing.unpack(body, n_, packing.with_open_lengths(body, part(in, 1, first_captured)));
      for (int64_t i = 0; i < std::ssize(initial_); ++i) {
        if (is_scanned_[i]) state.insert(state.begin() + i, sequence_of(body, n_, Values{}));
      }
      const Values results =
          trip(body, in[0], state, captures.unpack(body, n_, part(in, first_captured, std::ssize(in))));
      const Values next = part(results, 1, 1 + std::ssize(initial_));
      if (packing.widen(carried_among(next))) throw Repacked();
      Values outputs{results[0]};
      append(outputs, packing.pack(body, carried_among(next)));
      for (size_t i = 0; i < next.size(); ++i) {
        if (is_scanned_[i]) outputs.push_back(tensors_of(next[i]).at(0));
      }
      append(outputs, part(results, 1 + std::ssize(next), std::ssize(results)));
      return outputs;
    };
    return packing.unpack(
        b_, n_, b_.loop(n_.optional_input(0), n_.optional_input(1), carried, captures.pack(b_, captured_), make_body));
  } catch (const Repacked&) {
    return std::nullopt;
  }

  // Turns the results of try_with into the Loop's outputs. Returns nothing if a scanned sequence turns out to have
  // elements of different shapes; it is then marked as loop-carried for the next attempt.
  std::optional<Values> with_scanned_sequences(const Values& results) {
    auto carried = results.begin();
    auto stack = carried + std::ranges::count(is_scanned_, false);
    const std::vector<bool> was_scanned = is_scanned_;
    Values outputs;
    for (size_t i = 0; i < initial_.size(); ++i) {
      if (was_scanned[i]) is_scanned_[i] = is_known_beforehand(item_shape(*stack), stack->producer()->inputs);
      outputs.push_back(was_scanned[i] ? sequence_of_rows(b_, n_, *stack++) : *carried++);
    }
    outputs.insert(outputs.end(), stack, results.end());
    return is_scanned_ == was_scanned ? std::optional(outputs) : std::nullopt;
  }

  Builder& b_;
  const Node& n_;
  const Graph& graph_;
  Values initial_;
  Values captured_;
  std::vector<bool> is_scanned_;  // for each value of the state
};

Outcome import_loop(Builder& b, const Node& n) { return outputs_of(n, LoopImporter(b, n).import_ops()); }

int64_t entry(const Node& n, std::string_view attribute, size_t index) {
  const Ints list = n.attributes.integers(attribute, {});
  require(list.empty() || index < list.size(), "{} is too short", attribute);
  return list.empty() ? 0 : list[index];
}

// `inputs` are the states, the sequences, and then the captured values.
Values scan(Builder& b, const Node& n, const Values& inputs) {
  const int64_t sequences = positive_attribute(n, "num_scan_inputs");
  const int64_t states = std::ssize(inputs) - n.attributes.integer(kCaptures, 0) - sequences;
  Values fixed = part(inputs, states, std::ssize(inputs));
  require(std::ssize(fixed) >= sequences, "its inputs do not fit its body's");
  for (int64_t i = 0; i < sequences; ++i) {
    const int rank = fixed[i].rank();
    fixed[i] = b.transpose(fixed[i], Perm::moving(rank, resolve_axis(entry(n, "scan_input_axes", i), rank), 0));
    if (entry(n, n.version < 9 ? "directions" : "scan_input_directions", i) != 0) fixed[i] = b.reverse(fixed[i], 0);
  }

  const Dim steps = fixed[0].dim(0);
  const Values initial = part(inputs, 0, states);
  const Packing packing(fixed);
  Values outputs = b.loop(b.dim(steps), {}, initial, packing.pack(b, fixed), [&](Builder& body, const Values& in) {
    Values arguments = part(in, 1, 1 + states);
    append(arguments, packing.unpack(body, n, part(in, 1 + states, std::ssize(in))));
    for (int64_t i = states; i < states + sequences; ++i) arguments[i] = body.gather(arguments[i], in[0], 0);
    Values results = import_body(body, n.body("body"), arguments, find_converter);
    results.insert(results.begin(), body.scalar(1, DType::boolean));
    return results;
  });
  for (size_t i = states; i < outputs.size(); ++i) {
    const int rank = outputs[i].rank();
    Value y = b.reshape(outputs[i], joined({steps}, part_of(outputs[i].shape(), 1, rank)));
    if (entry(n, "scan_output_directions", i - states) != 0) y = b.reverse(y, 0);
    outputs[i] = b.transpose(y, Perm::moving(rank, 0, resolve_axis(entry(n, "scan_output_axes", i - states), rank)));
  }
  return outputs;
}

// In opset 8, every input and output has a batch axis first.
Outcome import_batched_scan(Builder& b, const Node& n) {
  if (n.optional_input(0)) return refuse("its input sequence_lens cannot be carried over; use opset 9 or later");
  const int64_t batched = own_input_count(n) - 1;
  const Values fixed = part(n.inputs, 1, std::ssize(n.inputs));
  return outputs_of(n, b.loop(b.dim(n.input(1).dim(0)), {}, {}, fixed, [&](Builder& body, const Values& in) {
    Values inputs = part(in, 1, std::ssize(in));
    for (int64_t i = 0; i < batched; ++i) inputs[i] = body.gather(inputs[i], in[0], 0);
    Values results = scan(body, n, inputs);
    results.insert(results.begin(), body.scalar(1, DType::boolean));
    return results;
  }));
}

Outcome import_scan(Builder& b, const Node& n) {
  return n.version < 9 ? import_batched_scan(b, n) : outputs_of(n, scan(b, n, n.inputs));
}

}  // namespace

CheckedConverters control_ops() {
  return {
      {"If", import_if},
      {"Loop", import_loop},
      {"Scan", import_scan,
       "directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
  };
}

}  // namespace opfit::onnx::importing
