#pragma once

#include "graph/model.h"

// The files that NVIDIA's exporters write for sparse lidar networks (CUDA-BEVFusion, CenterPoint). A sparse tensor is a
// row of features for each site (the coordinates of an occupied voxel). These files are not valid ONNX: only the
// features appear in the graph, and the sites are passed along implicitly.
namespace opfit::onnx::importing {

// Imports the layers that work on sparse tensors, and gives the exporter's Reshape and Transpose their standard form.
// Does nothing to any other model. Returns the layer at which it failed, but not those that only depend on it.
Problems import_sparse_layers(Model& model);

Strings sparse_op_names();

}  // namespace opfit::onnx::importing
