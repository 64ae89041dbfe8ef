#include "formats/onnx/opset.h"

#include <algorithm>
#include <array>

#include "formats/onnx/onnx.h"

namespace opfit::onnx {

int opset_to_lower_for(const Model& model, int asked) {
  const Node* kept = nullptr;
  for_each_node(model.graph, [&](const Node& node) {
    if (kept == nullptr && node.dialect == kDialect && node.domain.empty()) kept = &node;
  });
  if (kept != nullptr) {
    if (asked == 0 || asked == kept->version) return kept->version;
    throw Blocked(fmt::format("the model cannot be written at opset {}", asked),
                  {Problem::at(*kept, fmt::format("it can only be copied as it is, at opset {}", kept->version),
                               "Leave the opset as it is.")});
  }
  if (asked != 0 && (asked < kOldestOpset || asked > kNewestOpset)) {
    bad_input("opset {} cannot be written; choose one from {} to {}", asked, kOldestOpset, kNewestOpset);
  }
  return asked;
}

bool backdate_opset(Graph& graph, int opset) {
  constexpr std::string_view kSameSinceOpset7[] = {"Add",     "ArgMax",  "Cast", "Less",     "Mul",
                                                   "Reshape", "Squeeze", "Sub",  "Unsqueeze"};
  for (Node* node : graph.nodes()) {
    if (std::ranges::count(kSameSinceOpset7, node->type) == 0) return false;
    node->version = opset;
  }
  return true;
}

int lowest_ir_version(int opset) {
  // The first opset of each IR version from 5 on. Below 4, initializers would have to be inputs.
  constexpr std::array kFirstOpsets{10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
  int version = 4;
  for (const int first : kFirstOpsets) version += opset >= first ? 1 : 0;
  return version;
}

}  // namespace opfit::onnx
