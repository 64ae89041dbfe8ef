#pragma once

#include "formats/common/import.h"

// A node, as read:
//  - `type` is TensorFlow's op. `inputs` are its data inputs in order, with lists flattened; none is null.
//  - `outputs` has one value for each of the op's outputs if output_names.cpp knows the op, else one for each up to
//    the last that is read. Their types are unknown. A converter may leave out the outputs that nothing reads.
//  - Attributes are as in the file, so those at their defaults may be absent. A bool is an integer, a type is its name
//    as in `to_string(DType)` ("opaque" for strings, resources and the like), and a shape is a list of integers with -1
//    for an unknown size. A shape of unknown rank and an empty list are absent, as are names that start with "_".
//  - Const, Placeholder, Identity, variables, calls, control flow and lists never reach the ordinary converters.
namespace opfit::tensorflow::importing {

struct CheckedConverter {
  std::string_view op;
  Outcome (*import_ops)(Builder& b, const Node& n);
  // Space-separated names that the converter handles. Any other is refused, except those that only repeat an operand's
  // type or count: T, N, Tidx, Tindices, Tshape and the other names that start with a capital T.
  std::string_view attributes = {};
};

using CheckedConverters = std::vector<CheckedConverter>;

// The converters of all ops that only compute, from each family.
CheckedConverters ordinary_ops();

}  // namespace opfit::tensorflow::importing
