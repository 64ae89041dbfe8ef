#include "formats/onnx/fields.h"
#include "formats/onnx/raise/branches.h"
#include "formats/onnx/raise/mappings.h"
#include "formats/onnx/raise/operands.h"
#include "formats/onnx/raise/sequences.h"

namespace opfit::onnx::raising {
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

// A list that starts empty, and that each trip only appends to, is a scanned value by another name.
void require_appended_to(const Node& n, size_t index) {
  const Graph& graph = n.body("body");
  const Value result = graph.outputs().at(index - 1).value;
  const Node* user = graph.inputs()[index].value.only_user();
  require(elements_of(n.input(index)).empty() && user != nullptr && user->type == "SequenceInsert" &&
              !user->optional_input(2) && user == result.producer() && result.users().empty(),
          "a sequence that it carries must start empty, and only be appended to, once in each trip");
}

// (trip, carried tensors..., captured...) -> (go on, carried tensors..., list elements..., scanned...)
Values loop_body(Builder& body, const Node& n, const Values& in, const Ints& lists) {
  const Graph& graph = n.body("body");
  Values inputs{as_declared(body, in[0], graph.inputs()[0]),
                as_declared(body, body.scalar(1, Kind::boolean), graph.inputs()[1])};
  inputs.insert(inputs.end(), in.begin() + 1, in.end());
  for (const int64_t list : lists) inputs.insert(inputs.begin() + 2 + list, sequence_of(body, n, {}));
  const Values results = raise_body(body, graph, inputs, find_mapping);

  const int64_t end = own_input_count(n) - 1;
  Values outputs = part(results, 0, end);
  std::erase_if(outputs, [](Value x) { return x.kind() == Kind::opaque; });
  for (const int64_t list : lists) outputs.push_back(elements_of(results[1 + list]).at(0));
  outputs.insert(outputs.end(), results.begin() + end, results.end());
  return outputs;
}

Outcome raise_loop(Builder& b, const Node& n) {
  const int64_t own = own_input_count(n);
  const Graph& graph = n.body("body");
  require(graph.inputs().size() == n.inputs.size() && std::ssize(graph.outputs()) >= own - 1,
          "its inputs and outputs do not fit its body's");
  Values carried;
  Ints lists;
  for (const Value value : part(n.inputs, 2, own)) {
    const int64_t place = std::ssize(carried) + std::ssize(lists);
    if (value.kind() == Kind::opaque) {
      require_appended_to(n, place + 2);
      lists.push_back(place);
    } else {
      carried.push_back(value);
    }
  }

  const Values results =
      b.loop(n.optional_input(0), n.optional_input(1), carried, part(n.inputs, own, std::ssize(n.inputs)),
             [&](Builder& body, const Values& in) { return loop_body(body, n, in, lists); });
  Values outputs = part(results, 0, std::ssize(carried));
  const Values stacks = part(results, std::ssize(carried), own - 2);
  for (size_t i = 0; i < lists.size(); ++i)
    outputs.insert(outputs.begin() + lists[i], sequence_of_rows(b, n, stacks[i]));
  outputs.insert(outputs.end(), results.begin() + own - 2, results.end());
  return outputs_of(n, outputs);
}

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
  Values outputs = b.loop(b.dim(steps), {}, part(inputs, 0, states), fixed, [&](Builder& body, const Values& in) {
    Values arguments = part(in, 1, std::ssize(in));
    for (int64_t i = states; i < states + sequences; ++i) arguments[i] = body.gather(arguments[i], in[0], 0);
    Values results = raise_body(body, n.body("body"), arguments, find_mapping);
    results.insert(results.begin(), body.scalar(1, Kind::boolean));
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
Outcome raise_batched_scan(Builder& b, const Node& n) {
  if (n.optional_input(0)) return refuse("its input sequence_lens cannot be carried over; use opset 9 or later");
  const int64_t batched = own_input_count(n) - 1;
  const Values fixed = part(n.inputs, 1, std::ssize(n.inputs));
  return outputs_of(n, b.loop(b.dim(n.input(1).dim(0)), {}, {}, fixed, [&](Builder& body, const Values& in) {
    Values inputs = part(in, 1, std::ssize(in));
    for (int64_t i = 0; i < batched; ++i) inputs[i] = body.gather(inputs[i], in[0], 0);
    Values results = scan(body, n, inputs);
    results.insert(results.begin(), body.scalar(1, Kind::boolean));
    return results;
  }));
}

Outcome raise_scan(Builder& b, const Node& n) {
  return n.version < 9 ? raise_batched_scan(b, n) : outputs_of(n, scan(b, n, n.inputs));
}

}  // namespace

OpMappings control_ops() {
  return {
      {"If", raise_if},
      {"Loop", raise_loop},
      {"Scan", raise_scan,
       "directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
  };
}

}  // namespace opfit::onnx::raising
