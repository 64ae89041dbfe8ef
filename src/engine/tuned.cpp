#include "engine/tuned.h"

#include <algorithm>

#include "ops/sparse.h"

namespace opfit::engine {
namespace {

bool is_computed_in_float32(Value value, OpCategory category) {
  if (value.dtype() == DType::float32) return true;
  return category == OpCategory::arithmetic &&
         (value.is_quantized() || (value.is_float() && value.dtype() != DType::float64));
}

bool is_used_as_stored(const Type& type) {
  return type.dtype == DType::float32 || (type.dtype == DType::int32 && !type.is_quantized());
}

bool suits_tuned_kernels(const Node& node) {
  if (node.as<Rulebook>() != nullptr || node.as<SparseConv>() != nullptr) return true;
  const auto suits = [&](Value value) { return is_computed_in_float32(value, node.op.traits().category); };
  return std::all_of(node.inputs.begin(), node.inputs.end(), suits) &&
         std::all_of(node.outputs.begin(), node.outputs.end(), suits);
}

// Converts a constant to float32 lazily, so that weights which are only read for packing are never kept as floats.
Tensor real_when_read(const Tensor& constant) {
  if (!constant || is_used_as_stored(constant.type())) return constant;
  return Tensor::deferred({DType::float32, to_shape(constant.shape())}, [constant] { return constant.real(); });
}

bool is_empty(const Tensor& tensor) { return tensor.count() == 0; }

}  // namespace

TunedNode::TunedNode(const Node& node, const Tensors& constants, bool approximate) : node_(&node) {
  if (!suits_tuned_kernels(node)) return;
  for (const Tensor& constant : constants) {
    if (constant && is_empty(constant)) return;
    constants_.push_back(real_when_read(constant));
  }
  const Types types = node.input_types();
  const Type result = node.op.infer(types).at(0);
  const auto is_static = [](const Type& type) { return type.is_static(); };
  if (is_static(result) && std::all_of(types.begin(), types.end(), is_static)) fixed_shape_ = to_ints(result.shape);
  if (approximate) kernel_ = winograd_kernel(node, constants_);
  for (const auto find :
       {convolution_kernel, linear_kernel, block_product_kernel, elementwise_kernel, reduction_kernel, sparse_kernel}) {
    if (!kernel_) kernel_ = find(node, constants_);
  }
}

Tensors TunedNode::run(const Op& op, const Tensors& inputs, Workspace& workspace, Epilogue epilogue,
                       const Tensor& residual) const {
  if (!kernel_ || std::any_of(inputs.begin(), inputs.end(), is_empty)) return {};
  Types types;
  Tensors real;
  real.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!fixed_shape_) types.push_back(inputs[i].type());
    real.push_back(constants_[i]                                ? constants_[i]
                   : is_used_as_stored(node_->inputs[i].type()) ? inputs[i]
                                                                : inputs[i].real());
  }
  const Ints shape = fixed_shape_ ? *fixed_shape_ : to_ints(op.infer(types)[0].shape);
  if (element_count(shape) == 0 || (residual && residual.shape() != shape)) return {};
  if (residual) epilogue.residual = residual.values<float>().data();
  Tensors results = kernel_({op, real, shape, epilogue, workspace});
  for (size_t i = 0; i < results.size(); ++i) {
    const Value output = node_->outputs[i];
    if (!is_used_as_stored(output.type())) results[i] = results[i].converted(output.encoding());
  }
  return results;
}

}  // namespace opfit::engine
