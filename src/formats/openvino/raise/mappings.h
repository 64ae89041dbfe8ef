#pragma once

#include "formats/common/arrays.h"
#include "formats/common/operands.h"
#include "formats/common/raise.h"
#include "formats/openvino/syntax.h"

namespace opfit::openvino {

using Mappings = std::vector<Mapping>;

Mappings control_mappings();
Mappings detection_mappings();
Mappings elementwise_mappings();
Mappings indexing_mappings();
Mappings linear_mappings();
Mappings movement_mappings();
Mappings normalization_mappings();
Mappings prior_box_mappings();
Mappings quantization_mappings();
Mappings rearranging_mappings();
Mappings reduction_mappings();
Mappings resize_mappings();
Mappings signal_mappings();
Mappings spatial_mappings();
Mappings state_mappings();

const Mapping* find_mapping(const Node& n);

bool gives_pool_indices(const Node& n);

// Whether a FakeQuantize can be said with int8, scales and zero points.
bool rounds_to_8_bits(const Node& fake_quantize);
// Converts integers that may be compressed weights, in such a way that `as_dequantized` can find them again.
Value convert_stored(Builder& b, const Node& convert);
// (stored - zero point) * scale as one Dequantize; null if `x` and `scale` are not that.
Value as_dequantized(Builder& b, Value x, Value scale);

// Gives each variable an input and an output, which the mappings of ReadValue and Assign then connect.
void expose_state(Model& model);

// The position of a text attribute's value among `choices`. The first is the default.
size_t choice(const Node& n, std::string_view attribute, std::initializer_list<std::string_view> choices);
Kind kind_attribute(const Node& n, std::string_view attribute, std::string_view fallback = "i64");

Ints fixed_ints(Value x);
int64_t fixed_int(Value x);
double fixed_number(Value x);
int axis_input(const Node& n, size_t index);   // an axis of the first input
Ints axes_input(const Node& n, size_t index);  // sorted
Dim single_size(Builder& b, Value x);
Value as_indices(Builder& b, Value x);
void require_rank(Value x, int least, int most);
Shape replaced(Shape shape, int axis, const Shape& sizes);  // with `sizes` in place of one axis

}  // namespace opfit::openvino
