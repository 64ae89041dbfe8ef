#include "formats/tensorflow/regions.h"

#include <algorithm>

#include "support/error.h"
#include "support/limits.h"

namespace opfit::tensorflow {
namespace {

// Each node after those that it reads, but for the edges that close loops.
std::vector<size_t> sorted_nodes(const Function& function, const NodeIndex& index) {
  const size_t count = function.nodes.size();
  std::vector<std::vector<size_t>> readers(count);
  std::vector<size_t> waiting(count, 0);
  std::vector<size_t> order;
  for (size_t i = 0; i < count; ++i) {
    const auto wait_for = [&](const std::string& name) {
      if (!index.has(name) || is_op(index.at(name), "NextIteration")) return;
      readers[index.position(name)].push_back(i);
      ++waiting[i];
    };
    for (const Endpoint& input : function.nodes[i].inputs) wait_for(input.node);
    std::ranges::for_each(function.nodes[i].after, wait_for);
    if (waiting[i] == 0) order.push_back(i);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const size_t reader : readers[order[next]]) {
      if (--waiting[reader] == 0) order.push_back(reader);
    }
  }
  require(order.size() == count, "the graph has a cycle that is no loop");
  return order;
}

}  // namespace

bool is_op(const NodeDef& node, std::string_view op) {
  return node.op == op || (node.op.starts_with("Ref") && std::string_view(node.op).substr(3) == op);
}

Regions::Regions(const Function& function, const NodeIndex& index)
    : function_(function), index_(index), of_node_(function.nodes.size(), kOutermost), ranks_(function.nodes.size()) {
  size_t rank = 0;
  for (const size_t node : sorted_nodes(function, index)) {
    ranks_[node] = rank++;
    place(node);
  }
}

size_t Regions::of_tensor(const Endpoint& tensor) const {
  if (!index_.has(tensor.node)) return kOutermost;
  const size_t node = index_.position(tensor.node);
  const auto branch = false_branches_.find(node);
  return branch == false_branches_.end() ? of_node_[node] : branch->second + (tensor.index == 0 ? 0 : 1);
}

bool Regions::lies_in(size_t inner, size_t outer) const {
  while (regions_[inner].depth > regions_[outer].depth) inner = regions_[inner].parent;
  return inner == outer;
}

std::optional<size_t> Regions::joined_by(size_t merge) const {
  const NodeDef& node = function_.nodes[merge];
  if (!is_op(node, "Merge") || node.inputs.size() != 2) return std::nullopt;
  const size_t first = of_tensor(node.inputs[0]);
  const size_t second = of_tensor(node.inputs[1]);
  const size_t low = std::min(first, second);
  if (regions_[low].kind != Kind::if_false || std::max(first, second) != low + 1) return std::nullopt;
  return low;
}

void Regions::place(size_t position) {
  const NodeDef& node = function_.nodes[position];
  size_t& region = of_node_[position];
  const auto deepen = [&](size_t other) { region = regions_[other].depth > regions_[region].depth ? other : region; };
  bool closes_loop = false;
  for (const Endpoint& input : node.inputs) {
    deepen(of_tensor(input));
    closes_loop |= index_.has(input.node) && is_op(index_.at(input.node), "NextIteration");
  }
  for (const std::string& name : node.after) deepen(of_node_[index_.position(name)]);

  const bool is_in_frame = regions_[region].kind == Kind::frame;
  if (is_op(node, "Enter")) {
    region = child(region, Kind::frame, {node.attributes.text("frame_name")});
  } else if (is_op(node, "Exit") && is_in_frame) {
    region = regions_[region].parent;
  } else if (node.op == "LoopCond" && is_in_frame) {
    regions_[region].loop_condition = position;
  } else if (is_op(node, "Merge") && closes_loop) {
    if (is_in_frame) regions_[region].merges.push_back(position);
  } else if (const std::optional<size_t> branch = joined_by(position)) {
    regions_[*branch].merges.push_back(position);
    region = regions_[*branch].parent;
  } else if (is_op(node, "Merge") && !is_in_frame) {
    region = regions_[region].parent;  // it will be refused, and the outputs that follow it must not go missing
  } else if (is_op(node, "Switch")) {
    require(node.inputs.size() == 2, "Switch \"{}\" has {} inputs", node.name, node.inputs.size());
    const Endpoint& predicate = node.inputs[1];
    if (index_.has(predicate.node) && index_.at(predicate.node).op == "LoopCond") return;
    const Endpoint source = source_of(predicate);
    false_branches_[position] = child(region, Kind::if_false, source);
    child(region, Kind::if_true, source);
  }
}

size_t Regions::child(size_t parent, Kind kind, const Endpoint& key) {
  const auto [found, is_new] = children_.try_emplace({parent, kind, key}, regions_.size());
  if (is_new) {
    const int depth = regions_[parent].depth + 1;
    require(depth <= limits::kNesting, "conditions and loops are nested more than {} deep", limits::kNesting);
    regions_.push_back({.kind = kind, .parent = parent, .depth = depth, .predicate = key});
  }
  return found->second;
}

// The Switch nodes of one condition may read their predicate through different Identity nodes.
Endpoint Regions::source_of(Endpoint predicate) const {
  for (int step = 0; step < limits::kNesting && index_.has(predicate.node); ++step) {
    const NodeDef& node = index_.at(predicate.node);
    const bool is_argument = std::ranges::count(function_.arguments, predicate) > 0;
    const bool passes_on = node.op == "Identity" || is_op(node, "Switch") || is_op(node, "Enter");
    if (is_argument || !passes_on || node.inputs.empty()) break;
    predicate = node.inputs[0];
  }
  return predicate;
}

}  // namespace opfit::tensorflow
