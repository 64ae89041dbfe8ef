#pragma once

#include "graph/graph.h"

namespace opfit::torch {

// Whether an op's output shares memory with its input.
enum class Sharing : uint8_t { never, perhaps, always };

Sharing sharing_of(const Node& node, bool is_input_contiguous);
bool keeps_elements(const Node& node);  // whether an in-place op, such as squeeze_, leaves the elements alone

// PyTorch's tensors can change, and a write to a view also changes its base and that base's other views. A graph's
// values cannot change. This class tracks the value that each tensor has at present, and adds the nodes that carry a
// write from one tensor to those that share its memory.
class Aliases {
 public:
  using Id = size_t;

  explicit Aliases(Graph& graph) : graph_(graph) {}

  Id add(Value value);
  Id add_view(const Node& view, size_t output, size_t input, Id base, Sharing sharing);
  Value read(Id id);
  void write(Id id, const Node& writer);  // the tensor gets the value of the writer's first output

  void erase_unused_nodes();  // of those that this class added

 private:
  struct Entry {
    Value value;
    Id root = 0;
    int64_t writes = 0;  // how many writes to the root's memory `value` reflects
    // For a view: it is this output of `view`, whose input `input` is the tensor `base`.
    const Node* view = nullptr;
    size_t output = 0;
    size_t input = 0;
    Id base = 0;
    bool is_certain = true;
  };

  const Node& append(Node node, const Values& like);
  Value uncertain(const Entry& view, Value like);
  Value base_after_write(const Entry& view, Value base, const Node& writer);

  Graph& graph_;
  std::vector<Entry> entries_;
  std::vector<Node*> added_;
  size_t added_size_ = 0;  // their inputs and outputs
};

}  // namespace opfit::torch
