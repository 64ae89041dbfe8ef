#include "formats/tensorflow/output_names.h"

#include <algorithm>

#include "support/error.h"

namespace opfit::tensorflow {

Strings output_names(std::string_view op) {
  static const Strings kBatchNorm{"y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2"};
  static const Strings kBlockLstm{"i", "cs", "f", "o", "ci", "co", "h"};
  static const std::map<std::string_view, Strings> kNames{
      {"BlockLSTM", kBlockLstm},
      {"BlockLSTMV2", kBlockLstm},
      {"CombinedNonMaxSuppression", {"nmsed_boxes", "nmsed_scores", "nmsed_classes", "valid_detections"}},
      {"DecodeWav", {"audio", "sample_rate"}},
      {"FusedBatchNorm", kBatchNorm},
      {"FusedBatchNormV2", kBatchNorm},
      {"FusedBatchNormV3",
       {"y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2", "reserve_space_3"}},
      {"GRUBlockCell", {"r", "u", "c", "h"}},
      {"LSTMBlockCell", kBlockLstm},
      {"ListDiff", {"out", "idx"}},
      {"MaxPoolWithArgmax", {"output", "argmax"}},
      {"Merge", {"output", "value_index"}},
      {"NonMaxSuppressionV4", {"selected_indices", "valid_outputs"}},
      {"NonMaxSuppressionV5", {"selected_indices", "selected_scores", "valid_outputs"}},
      {"QuantizeV2", {"output", "output_min", "output_max"}},
      {"SoftmaxCrossEntropyWithLogits", {"loss", "backprop"}},
      {"SparseSoftmaxCrossEntropyWithLogits", {"loss", "backprop"}},
      {"Switch", {"output_false", "output_true"}},
      {"TFLite_Detection_PostProcess", {"detection_boxes", "detection_classes", "detection_scores", "num_detections"}},
      {"TensorArrayConcatV3", {"value", "lengths"}},
      {"TensorArrayV3", {"handle", "flow"}},
      {"TensorListConcat", {"tensor", "lengths"}},
      {"TensorListConcatV2", {"tensor", "lengths"}},
      {"TensorListPopBack", {"output_handle", "tensor"}},
      {"TopK", {"values", "indices"}},
      {"TopKV2", {"values", "indices"}},
      {"Unique", {"y", "idx"}},
      {"UniqueWithCounts", {"y", "idx", "count"}},
  };
  const auto found = kNames.find(op);
  return found == kNames.end() ? Strings() : found->second;
}

int64_t output_count(const NodeDef& node) {
  constexpr std::string_view kWithout[] = {
      "Assert", "AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp", "NoOp", "PrintV2", "SaveV2"};
  constexpr std::pair<std::string_view, std::string_view> kCountedBy[] = {{"DynamicPartition", "num_partitions"},
                                                                          {"ShapeN", "N"},
                                                                          {"Split", "num_split"},
                                                                          {"SplitV", "num_split"},
                                                                          {"Unpack", "num"}};
  if (std::ranges::count(kWithout, node.op) > 0) return 0;
  if (node.op == "IdentityN") return std::ssize(node.inputs);
  for (const auto& [op, attribute] : kCountedBy) {
    if (op != node.op) continue;
    const int64_t count = node.attributes.integer(attribute);
    require(count >= 0 && count <= kMostOutputs, "{} \"{}\" has {} outputs", op, node.name, count);
    return count;
  }
  return std::max<int64_t>(std::ssize(output_names(node.op)), 1);
}

}  // namespace opfit::tensorflow
