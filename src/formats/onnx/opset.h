#pragma once

#include "graph/model.h"

namespace opfit::onnx {

constexpr int kOldestOpset = 11;  // that can be asked for
constexpr int kDefaultOpset = 17;
constexpr int kNewestOpset = 29;

// The opset to lower a model for, given the one asked for, or 0. Where ops of ONNX's own domain stayed as they were
// read, only their opset will do; asking for another is refused.
int opset_to_lower_for(const Model& model, int asked);

bool backdate_opset(Graph& graph, int opset);  // Opsets::backdate

int lowest_ir_version(int opset);

}  // namespace opfit::onnx
