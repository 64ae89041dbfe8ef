#pragma once

#include "engine/buffers.h"
#include "engine/gemm.h"
#include "graph/node.h"

// Tuned kernels: faster versions of the reference kernels, for float32 and for the types that are computed in float32.
namespace opfit::engine {

struct Workspace {
  ThreadPool threads;
  Buffers buffers;
  bool approximate;  // as in EngineOptions
};

// The arguments of a tuned kernel. The inputs have passed type inference and are float32 or indices. Neither they nor
// the result are empty.
struct Call {
  const Op& op;
  const Tensors& in;
  const Ints& shape;  // of the first result
  Epilogue epilogue;  // later nodes fused into this one; only for convolutions and MatMul
  Workspace& workspace;

  const float* floats(size_t input) const { return input < in.size() ? in[input].values<float>().data() : nullptr; }
  Tensor allocate(const Ints& sizes) const { return workspace.buffers.floats(sizes); }
};

using Kernel = std::function<Tensors(const Call& call)>;

// Each returns an empty Kernel if the node is not of its family, or if it has nothing faster than the reference kernel.
// `constants` has one entry for each input: its float32 values if it is constant, else a null tensor.
Kernel convolution_kernel(const Node& node, const Tensors& constants);
Kernel winograd_kernel(const Node& node, const Tensors& constants);  // approximate
Kernel linear_kernel(const Node& node, const Tensors& constants);
Kernel block_product_kernel(const Node& node, const Tensors& constants);
Kernel elementwise_kernel(const Node& node, const Tensors& constants);
Kernel reduction_kernel(const Node& node, const Tensors& constants);
Kernel sparse_kernel(const Node& node, const Tensors& constants);

// A node with its tuned kernel, if there is one.
class TunedNode {
 public:
  TunedNode(const Node& node, const Tensors& constants, bool approximate);  // constants as stored, perhaps quantized

  explicit operator bool() const { return static_cast<bool>(kernel_); }
  // `op` is the node's op with all symbols substituted. Returns no tensors if the reference kernel must be used
  // instead.
  Tensors run(const Op& op, const Tensors& inputs, Workspace& workspace, Epilogue epilogue = {},
              const Tensor& residual = {}) const;

 private:
  const Node* node_;
  Tensors constants_;
  Kernel kernel_;
  std::optional<Ints> fixed_shape_;
};

}  // namespace opfit::engine
