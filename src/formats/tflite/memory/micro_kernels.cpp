#include "formats/tflite/memory/micro_kernels.h"

#include <algorithm>
#include <map>

#include "formats/common/memory_planner.h"
#include "formats/tflite/custom_options.h"
#include "formats/tflite/extras.h"

namespace opfit::tflite::micro {
namespace {

constexpr int64_t kNodeRecord = 64;  // NodeAndRegistration
constexpr int64_t kPointer = 8;

// The kernel's own struct and the parsed options, each rounded up to the alignment of what follows it.
int64_t struct_bytes(const std::string& op) {
  static const std::map<std::string_view, int64_t> kBytes{
      {"ADD", 72},
      {"AVERAGE_POOL_2D", 72},
      {"BATCH_MATMUL", 68},
      {"CONCATENATION", 56},
      {"CONV_2D", 108},
      {"DEPTHWISE_CONV_2D", 108},
      {"DEQUANTIZE", 32},
      {"ELU", 256},
      {"FULLY_CONNECTED", 100},
      {"HARD_SWISH", 32},
      {"LOGISTIC", 16},
      {"MAX_POOL_2D", 72},
      {"MAXIMUM", 0},
      {"MINIMUM", 0},
      {"MUL", 52},
      {"PACK", 8},
      {"QUANTIZE", 32},
      {"RELU", 32},
      {"RESHAPE", 36},
      {"SOFTMAX", 84},
      {"SPLIT", 4},
      {"SQUARED_DIFFERENCE", 128},
      {"STRIDED_SLICE", 120},
      {"SUB", 72},
      {"TANH", 16},
      {"TFLite_Detection_PostProcess", 112},
      {"TRANSPOSE", 0},
      {"TRANSPOSE_CONV", 148},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", 768},
      {"UNPACK", 8},
  };
  constexpr int64_t kMostOfTheOthers = 64;
  const auto found = kBytes.find(op);
  return found == kBytes.end() ? kMostOfTheOthers : found->second;
}

int64_t aligned(int64_t bytes) { return rounded_up(bytes, kAlignment); }

class Kernel {
 public:
  Kernel(const Node& node, const Placeholders& sizes) : node_(node), sizes_(sizes) {
    memory_.persistent = kNodeRecord + struct_bytes(node.type);
  }

  KernelMemory memory() && {
    const std::string& op = node_.type;
    require(node_.domain.empty() || op == "TFLite_Detection_PostProcess", "{} allocates what it likes", op);
    if (op == "CONV_2D" || op == "DEPTHWISE_CONV_2D") convolution(op == "CONV_2D" ? 0 : 3);
    if (op == "TRANSPOSE_CONV") transposed_convolution();
    if (op == "FULLY_CONNECTED") dense();
    if (op == "BATCH_MATMUL") matrix_product();
    if (op == "MEAN" || op == "SUM" || op.starts_with("REDUCE_")) reduction();
    if (op == "SOFTMAX" && node_.input(0).dtype() == DType::int16) memory_.persistent += 2 * aligned(int64_t{513} * 2);
    if (op == "ADD_N") memory_.scratch = {kPointer * std::ssize(node_.inputs)};
    if (op == "MIRROR_PAD") memory_.scratch.assign(2, int64_t{4} * node_.input(0).rank());
    if (op == "UNIDIRECTIONAL_SEQUENCE_LSTM") memory_.scratch.assign(4, bytes_of(node_.input(19), sizes_));
    if (op == "SVDF") svdf();
    if (op == "TFLite_Detection_PostProcess") detection();
    return std::move(memory_);
  }

 private:
  int64_t size(size_t input, size_t axis) const {
    const Ints shape = sizes_.shape_of(node_.input(input));
    require(axis < shape.size(), "input {} of {} has too few axes", input, node_.type);
    return shape[axis];
  }
  int64_t count(Value x) const { return tensor_bytes(sizes_.shape_of(x), 1); }

  void multipliers(int64_t channels) { memory_.persistent += 2 * aligned(4 * channels); }

  void unpacked_weights() {
    if (node_.input(1).dtype() == DType::int4) memory_.scratch.push_back(count(node_.input(1)));
  }

  void convolution(size_t channel_axis) {
    multipliers(size(1, channel_axis));
    unpacked_weights();
  }

  void transposed_convolution() {
    multipliers(size(1, 0));
    const DType dtype = node_.output().dtype();
    if (dtype == DType::int8) memory_.scratch = {4 * count(node_.output())};
    if (dtype == DType::int16) memory_.scratch = {8 * count(node_.output()), 8 * size(1, 0)};
  }

  void dense() {
    if (node_.input(1).quantization().is_per_axis()) multipliers(size(1, 0));
    unpacked_weights();
  }

  // The kernel keeps a transposed copy of an operand for good, even of weights.
  void matrix_product() {
    constexpr int64_t kRecordAndShape = 64;
    if (node_.attributes.flag("adj_x"))
      memory_.persistent += kRecordAndShape + aligned(bytes_of(node_.input(0), sizes_));
    if (!node_.attributes.flag("adj_y"))
      memory_.persistent += kRecordAndShape + aligned(bytes_of(node_.input(1), sizes_));
  }

  void reduction() {
    const bool accumulates = !node_.input(0).is_float() && !node_.type.starts_with("REDUCE_");
    if (accumulates) memory_.scratch.push_back(4 * count(node_.output()));
    memory_.scratch.push_back(int64_t{4} * node_.input(0).rank());
    memory_.scratch.push_back(4 * count(node_.input(1)));
  }

  void svdf() {
    memory_.scratch.push_back(tensor_bytes({size(0, 0), size(1, 0)}, 4));
    if (!node_.input(0).is_float()) memory_.scratch.push_back(4 * count(node_.output()));
  }

  void detection() {
    const Attributes options = custom_options(node_);
    const int64_t boxes = size(0, 1);
    const int64_t detections = options.integer("max_detections", 0);
    const int64_t kept = std::max(options.integer("num_classes", 0), detections);
    const auto for_each_box = [&](int64_t numbers) { return tensor_bytes({boxes, std::max<int64_t>(numbers, 0)}, 4); };
    memory_.scratch = {boxes, for_each_box(4), for_each_box(size(1, 2))};
    for (const int64_t numbers : Ints{1, 1, detections, detections, 1, detections, kept, kept})
      memory_.scratch.push_back(for_each_box(numbers));
  }

  const Node& node_;
  const Placeholders& sizes_;
  KernelMemory memory_;
};

}  // namespace

KernelMemory kernel_memory(const Node& node, const Placeholders& sizes) {
  KernelMemory memory = Kernel(node, sizes).memory();
  memory.persistent = rounded_up(memory.persistent, kPointer) + kPointer * std::ssize(memory.scratch);
  return memory;
}

int64_t bytes_of(Value x, const Placeholders& sizes) {
  constexpr int kHandle = 4;  // of a resource
  return tensor_bytes(sizes.shape_of(x), x.dtype() == DType::opaque ? kHandle : byte_size(x.dtype()));
}

int64_t full_tensor_record(Value x) {
  constexpr int64_t kRecord = 64;
  constexpr int64_t kQuantizationRecord = 24;
  const int64_t zero_points = std::ssize(x.quantization().scales);
  return kRecord + (zero_points == 0 ? 0 : kQuantizationRecord + rounded_up(4 + 4 * zero_points, kPointer));
}

int64_t interpreter_bytes() { return 560; }

int64_t port_records(const Graph& graph) {
  int64_t bytes = 0;
  for (const std::vector<Port>* ports : {&graph.inputs(), &graph.outputs()}) {
    bytes += aligned(kPointer * std::ssize(*ports));
    for (const Port& port : *ports) bytes += full_tensor_record(port.value);
  }
  return bytes;
}

int64_t state_bytes(const Graph& graph) {
  constexpr int64_t kVariableRecord = 48;
  const Placeholders stored(graph, {});
  ValueSet tensors;
  std::map<std::string, int64_t> resources;
  int64_t bytes = 0;
  for_each_node(graph, [&](const Node& node) {
    for (const Value x : node.inputs) {
      if (extra::is_variable(x) && tensors.insert(x).second) bytes += aligned(bytes_of(x, stored));
    }
    if (node.type != "ASSIGN_VARIABLE" || !node.input(0).producer()) return;
    const Attributes& handle = node.input(0).producer()->attributes;
    int64_t& held = resources[handle.text("container", "") + "/" + handle.text("shared_name", "")];
    held = std::max(held, kVariableRecord + aligned(bytes_of(node.input(1), stored)));
  });
  for (const auto& [name, held] : resources) bytes += held;
  return bytes;
}

}  // namespace opfit::tflite::micro
