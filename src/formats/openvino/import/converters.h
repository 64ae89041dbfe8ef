#pragma once

#include "formats/common/arrays.h"
#include "formats/common/import.h"
#include "formats/common/operands.h"
#include "formats/common/size_operands.h"
#include "formats/openvino/syntax.h"

namespace opfit::openvino {

OpConverters control_converters();
OpConverters detection_converters();
OpConverters elementwise_converters();
OpConverters indexing_converters();
OpConverters linear_converters();
OpConverters movement_converters();
OpConverters normalization_converters();
OpConverters prior_box_converters();
OpConverters quantization_converters();
OpConverters random_converters();
OpConverters rearranging_converters();
OpConverters reduction_converters();
OpConverters resize_converters();
OpConverters signal_converters();
OpConverters spatial_converters();
OpConverters state_converters();

const OpConverter* find_converter(const Node& n);

bool gives_pool_indices(const Node& n);
bool is_seeded(const Node& n);  // a random op with a fixed seed

// Whether a FakeQuantize can be expressed as int8 quantization, with scales and zero points.
bool rounds_to_8_bits(const Node& fake_quantize);
// Imports a Convert of integers that may be compressed weights, in a form that `as_dequantized` recognises. Null for
// any other Convert.
Value convert_stored(Builder& b, const Node& convert);
// Imports x * scale as one Dequantize, if `x` is stored integers minus their zero point. Otherwise null.
Value as_dequantized(Builder& b, Value x, Value scale);

// Adds a model input and output for each variable. The op converters of ReadValue and Assign then connect them.
void expose_state(Model& model);

// The position of a text attribute's value among `choices`. The first is the default.
size_t choice(const Node& n, std::string_view attribute, std::initializer_list<std::string_view> choices);
DType dtype_attribute(const Node& n, std::string_view attribute, std::string_view fallback = "i64");

Ints fixed_ints(Value x);
int64_t fixed_int(Value x);
double fixed_number(Value x);
int axis_input(const Node& n, size_t index);   // an axis of the first input
Ints axes_input(const Node& n, size_t index);  // sorted
Value as_indices(Builder& b, Value x);
void require_rank(Value x, int least, int most);
Shape replaced(Shape shape, int axis, const Shape& sizes);  // with `sizes` in place of one axis

}  // namespace opfit::openvino
