#pragma once

#include "graph/tensor.h"
#include "support/platform/file.h"

// NumPy's .npy and .npz files. A damaged one is BadInput.
namespace opfit {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

using NamedTensors = std::vector<NamedTensor>;

Tensor parse_npy(Bytes bytes, const std::string& name, std::shared_ptr<const void> owner);  // a view where it can be
std::string npy_header(const Tensor& tensor);  // the tensor's bytes follow it

Tensor read_npy(const Path& path);
NamedTensors read_npz(const Path& path);

// These write the stored values, and leave no partial file on failure. NumPy has no bfloat16, so that becomes float32.
void write_npy(const Path& path, const Tensor& tensor);
void write_npz(const Path& path, const NamedTensors& tensors);
Tensor as_numpy_dtype(const Tensor& tensor);

}  // namespace opfit
