#pragma once

#include "data/samples.h"
#include "opfit/common.h"

// Converts between the API's arrays and tensors. An array whose type, shape and bytes disagree is BadInput.
namespace opfit {

Tensor view_of(const Array& array, std::shared_ptr<const void> owner);  // `owner`, if any, keeps the array alive
Tensor to_tensor(Array array);
Array to_array(std::string name, const Tensor& tensor);

// Views of `data.arrays`, for Samples.
MemorySources tensors_in_memory(const DataOptions& data);

}  // namespace opfit
