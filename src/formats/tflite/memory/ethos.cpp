// Estimates the RAM that Vela plans with `--optimise Size` when all activations share one memory. Vela stores most of
// them in bricks of 16 channels, and runs a chain of layers as a cascade, which keeps only a few rows between its
// layers. Its choices are heuristic, so where they are in doubt this takes the costlier one.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "formats/tflite/memory/micro_kernels.h"
#include "formats/tflite/memory/planners.h"

namespace opfit::tflite {
namespace {

constexpr int64_t kBrick = 16;
constexpr int64_t kMarginPercent = 15;  // for gaps between buffers, and another order of the layers

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.type) != ops.end();
}

bool is_reshape(const Node& node) { return is_one_of(node, {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}); }
bool is_slice(const Node& node) { return is_one_of(node, {"SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK"}); }
bool is_join(const Node& node) { return is_one_of(node, {"CONCATENATION", "PACK"}); }
bool is_convolution(const Node& node) { return is_one_of(node, {"CONV_2D", "DEPTHWISE_CONV_2D"}); }
bool is_pool(const Node& node) { return is_one_of(node, {"AVERAGE_POOL_2D", "MAX_POOL_2D"}); }
bool is_binary(const Node& node) { return is_one_of(node, {"ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM"}); }

bool is_elementwise(const Node& node) {
  return is_binary(node) || node.type.starts_with("RELU") ||
         is_one_of(node, {"ABS", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "QUANTIZE", "RSQRT", "TANH"});
}

bool is_activation(Value x) { return x && !x.is_constant(); }

// Each output's layers, depth first, which is the order that Vela gives them. Layers that no output needs come last.
std::vector<const Node*> depth_first(const Graph& graph) {
  std::vector<const Node*> roots;
  for (const Value x : graph.output_values()) roots.push_back(x.producer());
  for (const Node* node : graph.nodes()) roots.push_back(node);

  std::vector<const Node*> order;
  std::set<const Node*> seen{nullptr};
  for (const Node* root : roots) {
    std::vector<std::pair<const Node*, size_t>> path;
    if (seen.insert(root).second) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [node, next] = path.back();
      ++path.back().second;
      if (next == node->inputs.size()) {
        order.push_back(node);
        path.pop_back();
      } else if (const Value x = node->inputs[next]; x && seen.insert(x.producer()).second) {
        path.emplace_back(x.producer(), 0);
      }
    }
  }
  return order;
}

// The layers in one order, and the memory that each needs.
class Schedule {
 public:
  using Nodes = std::set<const Node*>;

  // A chip that `chains` computes a sum or a product in one go with the layer before it.
  Schedule(const Graph& graph, const Placeholders& sizes, const Nodes& on_npu, const std::vector<const Node*>& order,
           bool chains)
      : sizes_(sizes), on_npu_(on_npu), chains_(chains) {
    for (const Value x : graph.input_values()) define(x);
    for (const Node* node : order) add(*node);
    for (const Value x : graph.output_values()) use(x);
    need_ = live_bytes(buffers_, steps_.size());
    for (size_t i = 0; i < steps_.size(); ++i) need_[i] += extra_bytes(*steps_[i]);
    build_cascades();
  }

  std::map<const Node*, int64_t> needs() const {
    std::map<const Node*, int64_t> by_node;
    for (size_t i = 0; i < steps_.size(); ++i) by_node[steps_[i]] = need_[i];
    return by_node;
  }

 private:
  int now() const { return static_cast<int>(steps_.size()); }
  bool runs_on_npu(const Node* node) const { return on_npu_.contains(node); }

  // As batch, height, width and channels.
  Ints shape_of(Value x) const {
    Ints shape = sizes_.shape_of(x);
    while (shape.size() < 4) shape.insert(shape.begin(), 1);
    const auto rows = shape.end() - 3;
    return {tensor_bytes({shape.begin(), rows}, 1), rows[0], rows[1], rows[2]};
  }

  int64_t in_bricks(Value x, int element_bytes) const {
    Ints shape = shape_of(x);
    shape[3] = rounded_up(shape[3], kBrick);
    return tensor_bytes(shape, element_bytes);
  }
  int64_t in_bricks(Value x) const { return in_bricks(x, byte_size(x.dtype())); }

  // Vela gives such a layer another shape, which fills the bricks.
  bool is_flattened(const Node& node) const { return is_elementwise(node) && shape_of(node.output())[3] % kBrick != 0; }

  // Whether it is stored without bricks: the CPU touches it, or it is written or read in another shape.
  bool is_plain(Value x) const {
    const auto needs_rows = [&](const Node* user) {
      return !runs_on_npu(user) || (is_reshape(*user) && shape_of(user->output())[3] != shape_of(x)[3]);
    };
    const Node* maker = x.producer();
    if (x.is_output() || !runs_on_npu(maker) || std::ranges::any_of(x.users(), needs_rows)) return true;
    const bool only_recodes = is_reshape(*maker) || (maker->type == "QUANTIZE" && is_flattened(*maker));
    return only_recodes && !runs_on_npu(maker->input(0).producer());
  }

  void define(Value x) {
    buffer_of_[x] = buffers_.size();
    buffers_.push_back({rounded_up(is_plain(x) ? micro::bytes_of(x, sizes_) : in_bricks(x), kBrick), now(), now()});
  }

  Lifetime& buffer(Value x) { return buffers_[buffer_of_.at(x)]; }

  // A layer may read a slice where it lies, which keeps the whole tensor.
  void use(Value x) {
    if (!buffer_of_.contains(x)) return;
    buffer(x).last = now();
    if (const Node* slice = x.producer(); runs_on_npu(slice) && is_slice(*slice)) {
      for (const Value whole : slice->inputs) use_only(whole);
    }
  }

  void use_only(Value x) {
    if (buffer_of_.contains(x)) buffer(x).last = now();
  }

  // Whether the next layer does this padding itself.
  bool is_folded_padding(const Node& node) const {
    const Node* user = node.type == "PAD" ? node.output().only_user() : nullptr;
    if (!runs_on_npu(user) || !is_convolution(*user) || user->input(0) != node.output()) return false;
    const Ints before = shape_of(node.input(0));
    const Ints after = shape_of(node.output());
    const Ints window = shape_of(user->input(1));
    return after[3] == before[3] && after[1] - before[1] < window[1] && after[2] - before[2] < window[2] &&
           user->attributes.text("padding", "") == "VALID";
  }

  void add(const Node& node) {
    const bool is_view = runs_on_npu(&node) && (is_reshape(node) || is_folded_padding(node)) &&
                         buffer_of_.contains(node.input(0)) && !node.output().is_output() &&
                         runs_on_npu(node.input(0).producer());
    if (is_view) {
      const size_t viewed = buffer_of_.at(node.input(0));
      buffer_of_[node.output()] = viewed;
      return;
    }
    for (const Value x : node.inputs) use(x);
    for (const Value x : node.outputs) define(x);
    if (runs_on_npu(&node) && is_join(node)) start_early(node);
    steps_.push_back(&node);
  }

  // A layer that only feeds a concatenation may write straight into it.
  void start_early(const Node& join) {
    int& first = buffer(join.output()).first;
    for (const Value x : join.inputs) {
      if (is_activation(x) && x.only_user() && runs_on_npu(x.producer())) first = std::min(first, buffer(x).first);
    }
  }

  // An elementwise layer can write over an input that nothing else reads.
  bool works_in_place(const Node& node) {
    const Value result = node.output();
    if (!is_elementwise(node) || is_plain(result) || is_chained(node)) return false;
    return std::ranges::any_of(node.inputs, [&](Value x) {
      return is_activation(x) && x.only_user() && !is_plain(x) && !is_reshape(*x.producer()) &&
             !is_slice(*x.producer()) && shape_of(x) == shape_of(result) && x.dtype() == result.dtype();
    });
  }

  bool is_chained(const Node& node) const {
    return chains_ && is_binary(node) && std::ranges::all_of(node.inputs, is_activation);
  }

  // What the steps take into which Vela splits a layer, or what it saves.
  int64_t extra_bytes(const Node& node) {
    if (!runs_on_npu(&node) || node.outputs.empty()) return 0;
    const Value result = node.output();
    if (works_in_place(node)) return -buffer(result).bytes;
    if (const Node* next = result.only_user(); runs_on_npu(next) && is_chained(*next)) {
      return std::max<int64_t>(buffer(next->output()).bytes - buffer(result).bytes, 0);
    }
    if (is_elementwise(node) || is_convolution(node) || is_pool(node) || is_slice(node) || is_join(node) ||
        is_reshape(node) || is_one_of(node, {"FULLY_CONNECTED", "PAD", "PADV2", "TRANSPOSE_CONV"})) {
      return 0;
    }
    if (node.type == "SOFTMAX") {
      const int64_t wide = in_bricks(result, 4);
      const int64_t one_for_each_row = wide / std::max(rounded_up(shape_of(result)[3], kBrick), kBrick) * kBrick;
      return wide + std::max(wide + one_for_each_row, 3 * one_for_each_row);
    }
    if (is_one_of(node, {"SQUARED_DIFFERENCE", "MEAN", "SUM"})) return 2 * in_bricks(result, 4);
    if (node.type == "UNIDIRECTIONAL_SEQUENCE_LSTM") return in_bricks(result) + 8 * in_bricks(node.input(19));
    if (node.type == "PRELU") return 2 * in_bricks(result);
    if (node.type == "ARG_MAX") return chains_ ? 0 : 2 * in_bricks(node.input(0));
    if (node.type.starts_with("RESIZE_")) return in_bricks(result) / (chains_ ? 4 : 1);
    return in_bricks(result);
  }

  static Value main_input(const Node& node) {
    const auto found = std::ranges::find_if(node.inputs, is_activation);
    return found == node.inputs.end() ? Value() : *found;
  }

  static int64_t stride_of(const Node& node) { return std::max<int64_t>(node.attributes.integer("stride_h", 1), 1); }

  bool can_cascade(size_t step) const {
    const Node& node = *steps_[step];
    if (!runs_on_npu(&node) || !main_input(node) || is_chained(node) || is_flattened(node)) return false;
    if (!is_convolution(node) && !is_pool(node) && !is_elementwise(node)) return false;
    const Node* next = node.output().only_user();
    const Ints shape = shape_of(node.output());
    return shape[0] == 1 && shape[1] > 1 && stride_of(node) <= 3 && !(runs_on_npu(next) && is_chained(*next));
  }

  // Whether a step reads only the rows that the one before has just made.
  bool continues_cascade(size_t step) const {
    if (step >= steps_.size() || !can_cascade(step)) return false;
    const Value made = steps_[step - 1]->output();
    const Node* user = made.only_user();
    if (user && runs_on_npu(user) && is_folded_padding(*user)) user = user->output().only_user();
    return user == steps_[step] && !is_plain(made) && buffer_of_.at(main_input(*user)) == buffer_of_.at(made);
  }

  // The ring of rows between a step and the one before it.
  int64_t rolling_bytes(size_t step) const {
    const Node& node = *steps_[step];
    const int64_t window =
        is_convolution(node) ? shape_of(node.input(1))[1] : node.attributes.integer("filter_height", 1);
    const int64_t rows_made = step + 1 < steps_.size() ? stride_of(*steps_[step + 1]) : 1;
    const int64_t span = std::max<int64_t>((window - 1) * node.attributes.integer("dilation_h_factor", 1), 0) + 1;
    const int64_t rows_read = (rows_made - 1) * stride_of(node) + span;
    const Value x = steps_[step - 1]->output();
    const int64_t row = in_bricks(x) / shape_of(x)[1];
    return tensor_bytes({rounded_up(stride_of(node) + rows_read, rows_read), row}, 1);
  }

  // Grows each cascade as Vela does: until it is below the peak so far, or can only get larger.
  void build_cascades() {
    const Ints alone = need_;
    const Ints live = live_bytes(buffers_, steps_.size());
    int64_t peak = 0;
    for (size_t start = 0; start < steps_.size();) {
      size_t end = start;
      int64_t best = alone[start];
      int64_t held = can_cascade(start) ? live[start] - buffer(steps_[start]->output()).bytes : 0;
      for (size_t next = start + 1; can_cascade(start) && continues_cascade(next); ++next) {
        held += rolling_bytes(next);
        const int64_t size = held + buffer(steps_[next]->output()).bytes;
        if (size < best || size < alone[next]) std::tie(end, best) = std::pair(next, size);
        if ((alone[next] < peak && best < peak) || held > best) break;
      }
      std::fill(need_.begin() + static_cast<ptrdiff_t>(start), need_.begin() + static_cast<ptrdiff_t>(end) + 1, best);
      peak = std::max(peak, best);
      start = end + 1;
    }
  }

  const Placeholders& sizes_;
  const Nodes& on_npu_;
  bool chains_;
  std::vector<const Node*> steps_;  // the layers that move data
  std::vector<Lifetime> buffers_;
  ValueMap<size_t> buffer_of_;
  Ints need_;  // for each step
};

// The runtime's records for the layers on the CPU, for one node that stands for each part on the NPU, and for state.
int64_t bookkeeping(const Graph& graph, const Placeholders& sizes, const Schedule::Nodes& on_npu) {
  constexpr int64_t kNpuPart = 256;
  int64_t bytes = micro::interpreter_bytes() + micro::port_records(graph) + micro::state_bytes(graph) + kNpuPart;
  int64_t most_scratch = 0;
  bool follows_npu = false;
  for (const Node* node : graph.nodes()) {
    const bool is_on_npu = on_npu.contains(node);
    if (std::exchange(follows_npu, is_on_npu) && !is_on_npu) bytes += kNpuPart;
    if (is_on_npu) continue;
    const micro::KernelMemory kernel = micro::kernel_memory(*node, sizes);
    bytes += kernel.persistent + micro::kTensorRecord * (std::ssize(node->inputs) + std::ssize(node->outputs));
    int64_t scratch = 0;
    for (const int64_t each : kernel.scratch) scratch += rounded_up(each, micro::kAlignment);
    most_scratch = std::max(most_scratch, scratch);
  }
  return bytes + most_scratch;
}

MemoryPlan plan_ethos(const MemoryQuestion& question, bool chains) {
  const Graph& graph = question.model.graph;
  const std::vector<Node*> nodes = graph.nodes();
  const Placeholders sizes(graph, {});
  Schedule::Nodes on_npu;
  for (size_t i = 0; i < nodes.size(); ++i) {
    require(nodes[i]->bodies.empty() || nodes[i]->type == "CALL_ONCE", "it has loops or branches");
    if (question.on_target.at(i)) on_npu.insert(nodes[i]);
  }

  MemoryPlan plan{.bookkeeping = bookkeeping(graph, sizes, on_npu), .is_estimate = true};
  plan.layer_bytes.resize(nodes.size());
  int64_t peak = 0;
  for (const std::vector<const Node*>& order : {depth_first(graph), {nodes.begin(), nodes.end()}}) {
    std::map<const Node*, int64_t> needs = Schedule(graph, sizes, on_npu, order, chains).needs();
    for (size_t i = 0; i < nodes.size(); ++i) {
      plan.layer_bytes[i] = std::max(plan.layer_bytes[i], needs[nodes[i]]);
      peak = std::max(peak, plan.layer_bytes[i]);
    }
  }
  plan.running = plan.loading = peak + peak * kMarginPercent / 100 + plan.bookkeeping;
  return plan;
}

}  // namespace

MemoryPlan plan_ethos_u55(const MemoryQuestion& question) { return plan_ethos(question, false); }
MemoryPlan plan_ethos_u85(const MemoryQuestion& question) { return plan_ethos(question, true); }

}  // namespace opfit::tflite
