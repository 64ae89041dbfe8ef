#pragma once

#include "engine/buffers.h"
#include "engine/gemm.h"
#include "graph/node.h"

// Faster forms of the reference kernels, for float32 and for what is computed in it.
namespace opfit::engine {

struct Workspace {
  explicit Workspace(int thread_count) : threads(thread_count) {}

  ThreadPool threads;
  Buffers buffers;
};

// The op has accepted the inputs. They are float32 or indices, and neither they nor the result are empty.
struct Call {
  const Op& op;
  const Tensors& in;
  const Ints& shape;  // of the first result
  Epilogue epilogue;  // work taken over from later nodes; only convolutions and MatMul are given any
  Workspace& workspace;

  const float* floats(size_t input) const { return input < in.size() ? in[input].values<float>().data() : nullptr; }
  Tensor allocate(const Ints& sizes) const { return workspace.buffers.floats(sizes); }
};

using Kernel = std::function<Tensors(const Call& call)>;

// Each gives no kernel for a node that is not its own, or that it has nothing faster for. `constants` has, for each
// input that is known beforehand, its float32 values.
Kernel convolution_kernel(const Node& node, const Tensors& constants);
Kernel linear_kernel(const Node& node, const Tensors& constants);
Kernel elementwise_kernel(const Node& node, const Tensors& constants);
Kernel reduction_kernel(const Node& node, const Tensors& constants);
Kernel sparse_kernel(const Node& node, const Tensors& constants);

// A node with its tuned kernel, if there is one.
class TunedNode {
 public:
  TunedNode(const Node& node, const Tensors& constants);  // as the graph stores them

  explicit operator bool() const { return static_cast<bool>(kernel_); }
  // `op` is the node's, with no symbols left. Gives nothing where the reference kernel must serve.
  Tensors run(const Op& op, const Tensors& inputs, Workspace& workspace, Epilogue epilogue = {},
              const Tensor& residual = {}) const;

 private:
  const Node* node_;
  Tensors constants_;
  Kernel kernel_;
  std::optional<Ints> fixed_shape_;
};

}  // namespace opfit::engine
