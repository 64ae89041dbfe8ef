// The size of tflite-micro's arena. Activations and scratch buffers share its head, where each gets the lowest offset
// that is free while it lives, the largest buffer first. All that lasts from run to run is in its tail.

#include <algorithm>
#include <map>

#include "formats/tflite/extras.h"
#include "formats/tflite/memory/micro_kernels.h"
#include "formats/tflite/memory/planners.h"

namespace opfit::tflite {
namespace {

constexpr int kNever = -1;  // the time of the buffers of a graph that the main one does not call

struct Buffer {
  Lifetime life;
  std::pair<int, int64_t> place;  // its subgraph and its index there, which break ties; scratch comes last
  int64_t offset = -1;            // -1 until it is placed
};

int64_t head_size(std::vector<Buffer> buffers) {
  std::ranges::sort(buffers, std::greater(),
                    [](const Buffer& each) { return std::tuple(each.offset >= 0, each.life.bytes, each.place); });
  std::multimap<int64_t, Lifetime> placed;
  int64_t size = 0;
  for (Buffer& buffer : buffers) {
    if (buffer.offset < 0) {
      buffer.offset = 0;
      for (const auto& [offset, other] : placed) {
        if (other.first > buffer.life.last || other.last < buffer.life.first) continue;
        if (offset - buffer.offset >= buffer.life.bytes) break;
        buffer.offset = std::max(buffer.offset, offset + other.bytes);
      }
    }
    placed.emplace(buffer.offset, buffer.life);
    size = std::max(size, buffer.offset + buffer.life.bytes);
  }
  return size;
}

// The offsets that a tool has planned ahead for the main graph's tensors, by their indices; -1 where it left one open.
Ints offline_offsets(const Model& model) {
  constexpr size_t kHeaderWords = 3;
  const std::string key = fmt::format("{}OfflineMemoryAllocation", extra::kMetadata);
  if (!model.extras.has(key)) return {};
  const Tensor table = model.extras.tensor(key);
  const size_t words = table.bytes().size() / 4;
  if (words < kHeaderWords) return {};
  const Bytes offsets = table.bytes().subspan(4 * kHeaderWords, 4 * (words - kHeaderWords));
  return Tensor::copy_of(DType::int32, {std::ssize(offsets) / 4}, offsets).ints();
}

class ArenaPlanner {
 public:
  explicit ArenaPlanner(const MemoryQuestion& question) : model_(question.model), is_as_read_(question.is_as_read) {
    if (is_as_read_) offline_ = offline_offsets(model_);
  }

  MemoryPlan plan() && {
    constexpr size_t kMostBuffers = 20000;  // placing them takes quadratic time
    add_graph(model_.graph);
    const int steps = time_ + 1;
    for (const Body& entry : model_.entry_points) add_uncalled_graph(*entry.graph);
    require(buffers_.size() <= kMostBuffers, "it has more than {} tensors", kMostBuffers);

    MemoryPlan plan;
    const int64_t tail = micro::interpreter_bytes() + persistent_ + micro::kTensorRecord * tensors_;
    plan.bookkeeping = rounded_up(tail + micro::port_records(model_.graph), micro::kAlignment);
    plan.running = head_size(buffers_) + plan.bookkeeping;
    plan.loading = tail + std::max(planning_bytes(), preparing_bytes_) + request_bytes() + micro::kAlignment;

    std::vector<Lifetime> lives;
    for (const Buffer& buffer : buffers_) lives.push_back(buffer.life);
    const Ints live = live_bytes(lives, steps);
    for (const auto& [first, last] : layer_times_)
      plan.layer_bytes.push_back(*std::max_element(live.begin() + first, live.begin() + last + 1));
    return plan;
  }

 private:
  // While it loads, the runtime keeps its own working lists in the head.
  int64_t planning_bytes() const {
    constexpr int64_t kForEachTensor = 32;
    constexpr int64_t kForEachBuffer = 40;
    return kForEachTensor * (tensors_ + scratch_count_) + kForEachBuffer * std::ssize(buffers_) + int64_t{8} * graphs_;
  }

  int64_t request_bytes() const {
    constexpr int64_t kSpareRequests = 12;
    return 16 * (scratch_count_ + kSpareRequests);
  }

  void add_uncalled_graph(const Graph& graph) {
    const size_t first = buffers_.size();
    add_graph(graph);
    for (size_t i = first; i < buffers_.size(); ++i) buffers_[i].life = {buffers_[i].life.bytes, kNever, kNever};
  }

  void add_graph(const Graph& graph) {
    constexpr int64_t kSubgraphRecord = 16;
    const int number = graphs_++;
    const Placeholders sizes(graph, {});
    ValueMap<size_t> buffer_of;
    ValueSet seen;
    const auto touch = [&](Value x) {
      if (!x) return;
      if (seen.insert(x).second && !x.is_constant()) {
        // A file that opfit writes numbers its tensors in the order of their first use.
        const int64_t index = is_as_read_ ? x.data().extras.integer(extra::kIndex, 0) : std::ssize(seen);
        const int64_t bytes = rounded_up(micro::bytes_of(x, sizes), micro::kAlignment);
        const bool is_planned = number == 0 && index < std::ssize(offline_);
        buffer_of[x] = buffers_.size();
        buffers_.push_back({{bytes, time_, time_}, {number, index}, is_planned ? offline_[index] : -1});
      }
      if (!x.is_constant()) buffers_[buffer_of.at(x)].life.last = time_;
    };

    std::ranges::for_each(graph.input_values(), touch);
    for (const Node* node : graph.nodes()) {
      const int start = ++time_;
      std::ranges::for_each(node->outputs, touch);
      for (const Body& body : node->bodies) {
        ++time_;
        add_graph(*body.graph);
      }
      std::ranges::for_each(node->inputs, touch);
      std::ranges::for_each(node->outputs, touch);
      add_kernel(*node, sizes, start);
      if (number == 0) layer_times_.emplace_back(start, time_);
    }
    std::ranges::for_each(graph.output_values(), touch);

    tensors_ += std::max<int64_t>(std::ssize(seen), is_as_read_ ? graph.extras.integer(extra::kTensorCount, 0) : 0);
    persistent_ += number == 0 ? micro::state_bytes(graph) : kSubgraphRecord;
  }

  void add_kernel(const Node& node, const Placeholders& sizes, int start) {
    const micro::KernelMemory memory = micro::kernel_memory(node, sizes);
    persistent_ += memory.persistent;
    for (const int64_t bytes : memory.scratch)
      buffers_.push_back({{rounded_up(bytes, micro::kAlignment), start, time_}, {INT32_MAX, scratch_count_++}});

    int64_t records = 0;
    for (const Values* operands : {&node.inputs, &node.outputs}) {
      for (const Value x : *operands) records += x ? micro::full_tensor_record(x) : 0;
    }
    preparing_bytes_ = std::max(preparing_bytes_, records);
  }

  const Model& model_;
  bool is_as_read_;
  Ints offline_;
  std::vector<Buffer> buffers_;
  std::vector<std::pair<int, int>> layer_times_;
  int time_ = 0;
  int graphs_ = 0;
  int64_t tensors_ = 0;
  int64_t scratch_count_ = 0;
  int64_t persistent_ = 0;
  int64_t preparing_bytes_ = 0;  // the most that one kernel borrows to look at its operands
};

}  // namespace

MemoryPlan plan_micro_arena(const MemoryQuestion& question) { return ArenaPlanner(question).plan(); }

const std::vector<MemoryPlanner>& memory_planners() {
  static const std::vector<MemoryPlanner> kPlanners{
      {"tflite-micro", plan_micro_arena}, {"ethos-u55", plan_ethos_u55}, {"ethos-u85", plan_ethos_u85}};
  return kPlanners;
}

}  // namespace opfit::tflite
