#pragma once

#include "graph/attributes.h"

namespace opfit::tensorflow {

using Owner = std::shared_ptr<const void>;  // keeps alive the bytes that tensors are views of

DType dtype_with_code(int64_t code);  // opaque for strings, resources and the like

std::optional<Ints> read_shape(std::string_view message);        // -1 for an unknown size; nullopt for an unknown rank
Type input_type(DType dtype, const std::optional<Ints>& sizes);  // with a new symbol for each unknown size

// Reads a TensorProto. Gives no tensor unless the elements are numbers or booleans.
Tensor read_tensor(std::string_view message, const Owner& owner);
Strings read_strings(std::string_view message);  // the elements of a TensorProto of strings

// A view. Refuses bytes of the wrong length.
Tensor stored_tensor(DType dtype, Ints shape, Bytes bytes, const Owner& owner);

}  // namespace opfit::tensorflow
