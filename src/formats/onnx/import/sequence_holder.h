#pragma once

#include "formats/common/format.h"
#include "formats/onnx/import/ragged_list.h"

// Core has no sequences. While a graph is imported, one is held by an ONNX node over core values, which is dropped once
// the layers that read it have been imported.
namespace opfit::onnx::importing {

// How a value is held, from the form of which most is known to the one that can hold any sequence.
enum class Holding : uint8_t {
  tensor,    // not a sequence
  elements,  // a value for each element
  rows,      // one tensor, whose rows are the elements
  ragged,    // a RaggedList
};

Holding holding_of(Value x);  // refuses a sequence that no imported layer made

Value sequence_of(Builder& b, const Node& n, const Values& elements);
Value sequence_of_rows(Builder& b, const Node& n, Value stack);
Value sequence_of(Builder& b, const Node& n, const RaggedList& list);

Values tensors_of(Value sequence);                 // those that hold it
RaggedList as_ragged(Builder& b, Value sequence);  // of any holding, but not without elements

// Turns values, some of which are sequences, into tensors and back, so that they can enter and leave a subgraph.
class Packing {
 public:
  explicit Packing(const Values& values);

  bool widen(const Values& others);  // to suit these values too; returns whether that changed anything
  // A loop's body is first built for the sizes that it starts with, where a list may have nothing to read yet.
  // This gives each RaggedList among the packed tensors an unknown length.
  Values with_open_lengths(Builder& b, Values tensors) const;
  Values pack(Builder& b, const Values& values) const;
  Values unpack(Builder& b, const Node& n, const Values& tensors) const;  // further tensors follow as they are

 private:
  struct Form {
    Holding holding = Holding::tensor;
    size_t tensors = 1;
    DType dtype = DType::unknown;  // these two are of the elements
    Ints sizes;

    bool operator==(const Form&) const = default;
  };

  std::vector<Form> forms_;
};

// Thrown out of a subgraph that is being built, to start again with a wider Packing. It is not a Refusal.
struct Repacked : std::exception {};

// As import_graph, and deals with the sequences that are still needed afterwards.
Problems import_with_sequences(Graph& graph, const ImportOptions& options);

}  // namespace opfit::onnx::importing
