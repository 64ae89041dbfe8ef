#pragma once

#include "graph/model.h"

namespace opfit::onnx {

constexpr int kOldestOpset = 11;  // the oldest that the user may ask for
constexpr int kDefaultOpset = 17;
constexpr int kNewestOpset = 29;

// The opset to lower a model for. `asked` is 0 if the user chose none. If nodes of ONNX's default domain were left as
// they were read, the result must keep their opset, and asking for another is refused.
int opset_to_lower_for(const Model& model, int asked);

bool backdate_opset(Graph& graph, int opset);  // Opsets::backdate

int lowest_ir_version(int opset);

}  // namespace opfit::onnx
