#include "target/costs.h"

#include <algorithm>
#include <map>
#include <set>

#include "formats/common/import_observer.h"
#include "formats/common/memory_planner.h"
#include "formats/formats.h"
#include "ops/block_quantized.h"
#include "ops/builder.h"

namespace opfit {
namespace {

Ints sizes_of(const Shape& shape, const Bindings& batches) {
  Ints sizes;
  for (const Dim dim : shape) {
    const Dim size = dim.substituted(batches);
    sizes.push_back(size.is_known() ? std::max<int64_t>(size.value(), 0) : 1);
  }
  return sizes;
}

double work_of(const Node& n, const Bindings& batches) {
  const auto count_of = [&](const Shape& shape, size_t first_axis = 0) {
    const Ints sizes = sizes_of(shape, batches);
    double count = 1;
    for (size_t axis = first_axis; axis < sizes.size(); ++axis) count *= static_cast<double>(sizes[axis]);
    return count;
  };
  if (n.as<Conv>()) return count_of(n.output().shape()) * count_of(n.input(1).shape(), 1);
  if (n.as<ConvTranspose>()) return count_of(n.input(0).shape()) * count_of(n.input(1).shape(), 1);
  if (const auto* op = n.as<MatMul>()) {
    return count_of(n.output().shape()) * count_of({n.input(0).dim(op->transpose_a ? -2 : -1)});
  }
  if (n.as<BlockMatMul>()) return count_of(n.output().shape()) * count_of({n.input(0).dim(-1)});
  if (n.as<Recurrent>()) {
    return count_of({n.input(0).dim(0), n.input(0).dim(1)}) *
           (count_of(n.input(1).shape()) + count_of(n.input(2).shape()));
  }
  double work = 0;
  for (const Body& body : n.bodies) {
    for (const Node* inner : body.graph->nodes()) work += work_of(*inner, batches);
  }
  return work;
}

// Imports a copy of the model, since a file need not give the types of the values between its layers.
class Measurer {
 public:
  Measurer(const Model& model, Dialect format) : graph_(model.graph), nodes_(graph_.nodes()), copy_(model.clone()) {
    copy_.origin = format;
    for (Node* node : copy_.graph.nodes()) {
      node->sources = {std::make_shared<Source>()};
      positions_.emplace(node->sources[0], positions_.size());
    }
    if (const Importer* importer = format_of(format).importer) {
      const ImportObserver observer([&](const Node& node) { note_inputs(node); });
      importer->import_ops(copy_, {});
    }
    note_ports(graph_.input_values(), copy_.graph.input_values());
    note_ports(graph_.output_values(), copy_.graph.output_values());
    for (const Value x : copy_.graph.input_values()) {
      if (x.rank() > 0 && x.dim(0).is_symbol()) batches_.emplace(x.dim(0), 1);
    }
  }

  Workload workload() && {
    Workload workload{.multiply_adds = std::vector<double>(nodes_.size())};
    std::set<size_t> computing;
    for (const Node* node : copy_.graph.nodes()) {
      const std::optional<size_t> position = position_of(*node);
      if (!position) continue;
      workload.multiply_adds[*position] += work_of(*node, batches_);
      (node->as<Quantize>() || node->as<Dequantize>() ? rounding_ : computing).insert(*position);
    }
    std::erase_if(rounding_, [&](size_t position) {
      return computing.contains(position) || format_of(copy_.origin).quantizes_in_types;
    });
    trace_activations(workload);
    if (are_sizes_known_) workload.live_bytes = live_bytes(buffers_, nodes_.size());
    return workload;
  }

 private:
  std::optional<size_t> position_of(const Node& node) const {
    const auto found = node.sources.empty() ? positions_.end() : positions_.find(node.sources[0]);
    return found == positions_.end() ? std::nullopt : std::optional(found->second);
  }

  void note(Value original, Value imported) {
    if (!original || !imported) return;
    if (is_weights(imported) || imported.made_by<Dims>()) constants_.insert(original);
    if (imported.type().is_complete()) types_[original] = imported.type();
  }

  void note_inputs(const Node& node) {
    const std::optional<size_t> position = position_of(node);
    if (position && nodes_[*position]->inputs.size() == node.inputs.size())
      note_ports(nodes_[*position]->inputs, node.inputs);
  }

  void note_ports(const Values& original, const Values& imported) {
    for (size_t i = 0; i < std::min(original.size(), imported.size()); ++i) note(original[i], imported[i]);
  }

  const Type& type_of(Value x) const {
    const auto found = types_.find(x);
    return found == types_.end() ? x.type() : found->second;
  }

  int64_t bytes_of(Value x) {
    const Type& type = type_of(x);
    if (!type.is_complete() && x.is_used()) are_sizes_known_ = false;
    const bool has_size = type.is_complete() && type.dtype != DType::opaque;
    return has_size ? tensor_bytes(sizes_of(type.shape, batches_), byte_size(type.dtype)) : 0;
  }

  void define(Value x, int step) {
    buffer_of_[x] = buffers_.size();
    buffers_.push_back({bytes_of(x), step, step});
  }

  void use(Value x, int step) {
    if (const auto found = buffer_of_.find(x); found != buffer_of_.end()) buffers_[found->second].last = step;
  }

  // A runtime fuses Quantize and Dequantize into the layers around them, so only the integers between those are stored.
  void share_buffer(const Node& rounding) {
    const size_t shared = buffer_of_.at(rounding.input(0));
    buffer_of_[rounding.output()] = shared;
    if (rounding.input(0).producer() && rounding.input(0).only_user())
      buffers_[shared].bytes = std::min(buffers_[shared].bytes, bytes_of(rounding.output()));
  }

  void trace_activations(Workload& workload) {
    for (const Value x : graph_.input_values()) {
      define(x, 0);
      const auto is_open = [&](Dim size) { return !size.substituted(batches_).is_known(); };
      if (std::ranges::any_of(type_of(x).shape, is_open)) are_sizes_known_ = false;
    }
    for (int step = 0; step < std::ssize(nodes_); ++step) {
      const Node& node = *nodes_[step];
      const bool reads_data = std::ranges::any_of(node.inputs, [&](Value x) { return buffer_of_.contains(x); });
      const auto is_data = [&](Value x) { return x && (reads_data || node.has_effects) && !constants_.contains(x); };
      workload.is_constant.push_back(std::ranges::none_of(node.outputs, is_data));
      for (const Value x : node.inputs) use(x, step);
      if (rounding_.contains(step) && buffer_of_.contains(node.input(0)) && !node.output().is_output()) {
        share_buffer(node);
        continue;
      }
      for (const Value x : node.outputs) {
        if (is_data(x)) define(x, step);
      }
    }
    for (const Value x : graph_.output_values()) use(x, static_cast<int>(nodes_.size()));
  }

  const Graph& graph_;
  std::vector<Node*> nodes_;
  Model copy_;
  std::map<std::shared_ptr<Source>, size_t> positions_;  // importing replaces nodes, so each goes by its source
  Bindings batches_;
  ValueMap<Type> types_;  // these two: of the values of `graph_`
  ValueSet constants_;
  std::set<size_t> rounding_;  // the layers that only quantize or dequantize
  std::vector<Lifetime> buffers_;
  ValueMap<size_t> buffer_of_;
  bool are_sizes_known_ = true;
};

}  // namespace

Workload workload_of(const Model& model, Dialect format) { return Measurer(model, format).workload(); }

int64_t count_trips(const Graph& graph, const std::vector<bool>& on_target, const Workload& workload) {
  // The CPU has the even turns and the target the odd ones. Each layer runs in the first turn that it can.
  std::map<const Node*, int64_t> turns;
  int64_t trips = 0;
  size_t position = 0;
  for (const Node* node : graph.nodes()) {
    const bool is_on_target = on_target.at(position);
    if (workload.is_constant.at(position++)) continue;
    int64_t turn = 0;
    for (const Value x : node->inputs) {
      if (x && turns.contains(x.producer())) turn = std::max(turn, turns[x.producer()]);
    }
    if ((turn % 2 == 1) != is_on_target) ++turn;
    turns[node] = turn;
    trips = std::max(trips, (turn + 1) / 2);
  }
  return trips;
}

}  // namespace opfit
