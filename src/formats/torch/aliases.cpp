#include "formats/torch/aliases.h"

#include <algorithm>
#include <ranges>

#include "formats/torch/nodes.h"
#include "formats/torch/torch.h"
#include "support/error.h"
#include "support/limits.h"

namespace opfit::torch {

Sharing sharing_of(const Node& node, bool is_input_contiguous) {
  const std::string op = parse_target(node.type).op;
  if (node.inputs.empty() || !node.inputs[0] || node.outputs.empty()) return Sharing::never;
  if (!is_imported(op)) return Sharing::perhaps;
  if (is_among(op, {"alias",
                    "as_strided",
                    "alpha_dropout",
                    "broadcast_tensors",
                    "broadcast_to",
                    "chunk",
                    "detach",
                    "diagonal",
                    "dropout",
                    "expand",
                    "expand_as",
                    "feature_alpha_dropout",
                    "feature_dropout",
                    "imag",
                    "mT",
                    "meshgrid",
                    "moveaxis",
                    "movedim",
                    "narrow",
                    "numpy_T",
                    "permute",
                    "real",
                    "select",
                    "slice",
                    "split",
                    "split_with_sizes",
                    "squeeze",
                    "swapaxes",
                    "swapdims",
                    "t",
                    "tensor_split",
                    "transpose",
                    "unbind",
                    "unflatten",
                    "unfold",
                    "unsafe_chunk",
                    "unsafe_split",
                    "unsqueeze",
                    "view",
                    "view_as",
                    "view_as_complex",
                    "view_as_real",
                    "_unsafe_view"})) {
    return Sharing::always;
  }
  const bool asks_for_layout = node.attributes.has("memory_format");
  if (is_among(op, {"to", "type_as"})) {
    if (node.inputs[0].dtype() != node.outputs[0].dtype() || node.attributes.flag("copy")) return Sharing::never;
    return asks_for_layout ? Sharing::perhaps : Sharing::always;
  }
  if (op == "contiguous" && !asks_for_layout) return is_input_contiguous ? Sharing::always : Sharing::never;
  if (is_among(op, {"flatten", "ravel", "reshape", "reshape_as"}) && is_input_contiguous) return Sharing::always;
  const bool may_be_view = is_among(op, {"contiguous", "flatten", "ravel", "reshape", "reshape_as"}) ||
                           (op == "einsum" && node.inputs.size() == 1);
  return may_be_view ? Sharing::perhaps : Sharing::never;
}

bool keeps_elements(const Node& node) {
  const std::string op = parse_target(node.type).op;
  if (op.ends_with("dropout")) return !node.attributes.flag("train");
  return is_among(op, {"detach", "squeeze", "swapaxes", "swapdims", "t", "transpose", "unsqueeze"});
}

Aliases::Id Aliases::add(Value value) {
  entries_.push_back({.value = value, .root = entries_.size()});
  return entries_.size() - 1;
}

Aliases::Id Aliases::add_view(const Node& view, size_t output, size_t input, Id base, Sharing sharing) {
  const Id root = entries_[base].root;
  entries_.push_back(
      {view.outputs[output], root, entries_[root].writes, &view, output, input, base, sharing == Sharing::always});
  return entries_.size() - 1;
}

// A view that is older than the last write is taken again from its base.
Value Aliases::read(Id id) {
  const int64_t writes = entries_[entries_[id].root].writes;
  std::vector<Id> stale;
  for (Id at = id; entries_[at].writes != writes; at = entries_[at].base) stale.push_back(at);
  for (const Id at : std::views::reverse(stale)) {
    Entry& entry = entries_[at];
    entry.writes = writes;
    if (entry.is_certain) {
      Node again = *entry.view;
      again.inputs[entry.input] = entries_[entry.base].value;
      entry.value = append(std::move(again), entry.view->outputs).outputs[entry.output];
    } else {
      entry.value = uncertain(entry, entry.value);
    }
  }
  return entries_[id].value;
}

// Reading a tensor brings all its bases up to date.
void Aliases::write(Id id, const Node& writer) {
  read(id);
  const int64_t writes = entries_[entries_[id].root].writes + 1;
  entries_[id].value = writer.output();
  for (Id at = id;; at = entries_[at].base) {
    Entry& entry = entries_[at];
    entry.writes = writes;
    if (entry.view == nullptr) return;
    Value& base = entries_[entry.base].value;
    base = entry.is_certain ? base_after_write(entry, base, writer) : uncertain(entry, base);
  }
}

void Aliases::erase_unused_nodes() {
  for (Node* node : std::views::reverse(added_)) {
    if (std::ranges::none_of(node->outputs, &Value::is_used)) graph_.erase(*node);
  }
}

const Node& Aliases::append(Node node, const Values& like) {
  constexpr size_t kMostAdded = limits::kNodes / 10;
  added_size_ += node.inputs.size() + like.size();
  require(added_size_ <= kMostAdded, "its in-place ops write through too many views; export Core ATen instead");
  node.dialect = kDialect;
  node.outputs.clear();
  for (const Value output : like) node.outputs.push_back(graph_.add_value(output.type()));
  return *added_.emplace_back(&graph_.append(std::move(node)));
}

Value Aliases::uncertain(const Entry& view, Value like) {
  Node node;
  node.type = kUncertainWrite;
  node.name = view.view->name;
  node.attributes = {{"view", view.view->type}};
  return append(std::move(node), {like}).output();
}

Value Aliases::base_after_write(const Entry& view, Value base, const Node& writer) {
  Node node = *view.view;
  node.type = kWriteThroughView;
  node.name = writer.name;
  node.inputs[view.input] = base;
  node.inputs.push_back(view.value);
  Strings operands = node.attributes.texts(kOperands);
  operands[view.input] = "self";
  operands.emplace_back("written");
  node.attributes.set({kOperands, operands});
  node.attributes.set({"view", view.view->type});
  node.attributes.set({"part", view.output});
  node.attributes.set({"parts", view.view->outputs.size()});
  return append(std::move(node), {base}).output();
}

}  // namespace opfit::torch
