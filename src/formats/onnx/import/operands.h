#pragma once

#include "formats/common/arrays.h"
#include "formats/common/formulas.h"
#include "formats/common/operands.h"
#include "formats/common/size_operands.h"
#include "ops/builder.h"
#include "ops/rules.h"

// Reading a node's inputs and attributes.
namespace opfit::onnx::importing {

// The prefix of a refusal's reason when the node is invalid ONNX, which no runtime could run either.
constexpr std::string_view kInvalid = "the layer is not valid";

void require_rank(Value x, int rank);
void require_least_rank(Value x, int rank);

bool wants_output(const Node& n, size_t index);
Outcome outputs_of(const Node& n, Values values);  // keeps as many values as the node has outputs

DType element_dtype(int64_t onnx_type);  // refuses a type that core ops do not support

Ints fixed_ints(Value x, std::string_view what);
int64_t fixed_int(Value x, std::string_view what);
double fixed_number(Value x, std::string_view what);
// A list that older opsets keep in an attribute, and newer ones in an input.
std::optional<Ints> listed(const Node& n, std::string_view attribute, size_t input);
int axis_attribute(const Node& n, int64_t fallback);  // "axis", resolved against the first input's rank

// The position of a text attribute's value among `choices`. The first is the default.
size_t choice(const Node& n, std::string_view attribute, std::initializer_list<std::string_view> choices);

// The tensors that a vector was concatenated from. Some may have known contents even if the whole does not.
Values concatenated_parts(Value vector);
Shape sizes_in(Builder& b, Value vector);

Shape part_of(const Shape& shape, int first, int end);
using rules::joined;

Value plus_bias(Builder& b, Value x, Value bias);  // the bias may be null

Ints kernel_of(const Node& n, Value weights);
Window explicit_window(const Node& n, int spatial_rank);
Window window_of(const Node& n, const Shape& sizes, const Ints& kernel);  // heeds auto_pad

}  // namespace opfit::onnx::importing
