#pragma once

#include "graph/model.h"

// The files that NVIDIA's exporters write for sparse lidar networks (CUDA-BEVFusion, CenterPoint). They are not valid
// ONNX: the sites of a sparse tensor are in no tensor, and travel unseen beside its features.
namespace opfit::onnx::importing {

// Imports the layers that work on sparse tensors, and gives the exporter's Reshape and Transpose their standard form.
// Does nothing to any other model. Returns the layers that it could not raise, causes only.
Problems import_sparse_layers(Model& model);

Strings sparse_op_names();

}  // namespace opfit::onnx::importing
