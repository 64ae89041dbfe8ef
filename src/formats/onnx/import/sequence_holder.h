#pragma once

#include "formats/common/format.h"
#include "formats/onnx/import/ragged_list.h"

// Core has no sequence type. During import, a sequence is represented by a holder: an ONNX node whose inputs are the
// core tensors with the sequence's contents. The holder is dropped once the layers that read it have been imported.
namespace opfit::onnx::importing {

// How a sequence is represented by tensors, from the most static form to the most general.
enum class Holding : uint8_t {
  tensor,    // not a sequence
  elements,  // a value for each element
  rows,      // one tensor, with the elements stacked along its first axis
  ragged,    // a RaggedList
};

Holding holding_of(Value x);  // refuses a sequence that no imported layer made

Value sequence_of(Builder& b, const Node& n, const Values& elements);
Value sequence_of_rows(Builder& b, const Node& n, Value stack);
Value sequence_of(Builder& b, const Node& n, const RaggedList& list);

Values tensors_of(Value sequence);                 // the tensors that represent it
RaggedList as_ragged(Builder& b, Value sequence);  // from any Holding; needs at least one element

// Flattens values, some of which are sequences, into plain tensors and back, so that they can enter and leave a
// subgraph.
class Packing {
 public:
  explicit Packing(const Values& values);

  bool widen(const Values& others);  // generalizes to cover `others` too; returns whether it changed
  // Gives each RaggedList among the packed tensors a symbolic length. A loop's body is first built for its initial
  // sizes, at which a list may still be empty and reading from it would be refused.
  Values with_open_lengths(Builder& b, Values tensors) const;
  Values pack(Builder& b, const Values& values) const;
  Values unpack(Builder& b, const Node& n, const Values& tensors) const;  // extra tensors are passed through

 private:
  struct Form {
    Holding holding = Holding::tensor;
    size_t tensors = 1;
    DType dtype = DType::unknown;  // `dtype` and `sizes` describe the elements
    Ints sizes;

    bool operator==(const Form&) const = default;
  };

  std::vector<Form> forms_;
};

// Thrown while a subgraph is being built, to start again with a wider Packing. It is not a Refusal, so `attempt` lets
// it through.
struct Repacked : std::exception {};

// Calls import_graph. If the result stays ONNX and would need a sequence that cannot be written, imports again and
// keeps the ops that may make one. Reports any sequence that is left, such as an output of the model.
Problems import_with_sequences(Graph& graph, const ImportOptions& options);

}  // namespace opfit::onnx::importing
