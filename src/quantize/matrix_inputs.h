#pragma once

#include "graph/graph.h"
#include "quantize/block_rounding.h"
#include "quantize/calibration_data.h"
#include "quantize/input_moments.h"

namespace opfit {

// What the inputs of a graph's dense layers are like, which tells how much each weight's rounding error matters.
class MatrixInputs {
 public:
  MatrixInputs() = default;  // with only what the graph itself shows
  // Runs samples through the graph, and measures the inputs of these MatMuls of it. It stops once it has seen enough.
  MatrixInputs(const Graph& graph, const std::vector<const Node*>& layers, const CalibrationData& data);

  InputModel of(const Node& layer) const;
  size_t samples_used() const { return samples_used_; }

 private:
  ValueMap<InputMoments> moments_;
  size_t samples_used_ = 0;
};

// Whether x is the product of two activations, as in a gated MLP. Such products have the longest tails in a model.
bool is_gated(Value x);

}  // namespace opfit
