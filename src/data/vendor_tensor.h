#pragma once

#include "graph/tensor.h"
#include "support/platform/file.h"

// The ".tensor" files of NVIDIA's lidar tools. Their suffixes vary, so they are recognised by their first bytes.
namespace opfit {

bool is_vendor_tensor(const Path& path);
Tensor read_vendor_tensor(const Path& path);  // BadInput names the file and the cause

}  // namespace opfit
