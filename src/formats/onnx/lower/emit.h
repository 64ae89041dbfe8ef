#pragma once

#include "formats/common/lower.h"

// What the spellings share. Each node that they make carries, as its version, the lowest opset that it may be
// written at. With no opset asked for, they spell for the default one and `finish` follows the highest need.
namespace opfit::onnx {

int opset(const Lowering& b);                       // that the spelling is for
bool can_use(const Lowering& b, int needed_opset);  // also true where the opset is free to rise

// Refuses an op that the opset lacks.
Node& emit_node(Lowering& b, std::string_view type, const Values& inputs, const Types& outputs,
                Attributes attributes = {});
Value emit(Lowering& b, std::string_view type, const Values& inputs, const Type& output, Attributes attributes = {});
// Imports the opset for a form of an op, or refuses: "`what` needs opset 18".
Value needing(Lowering& b, int needed_opset, std::string_view what, Value result);

// A type that the target has this op's kernel for, and that holds every value of `dtype`. Refuses if there is none.
DType working_dtype(const Lowering& b, std::string_view type, DType dtype);
// The same stored values under another encoding: a Cast, or an Identity that `finish` drops.
Value stored_as(Lowering& b, Value x, const Encoding& encoding);
// Emits an op in its working kind. `data` are the inputs of that kind; `others` follow them.
Value compute(Lowering& b, std::string_view type, const Values& data, const Type& output, Attributes attributes = {},
              const Values& others = {});

// Emits an op whose list of integers is an attribute before `input_since`, and its last input from then on.
Value compute_with_list(Lowering& b, std::string_view type, Value x, const Type& output, Attribute list,
                        int input_since, Attributes attributes = {});

// The node that makes `x`, if it is a T whose result has no other use, so that a lowering pattern may take it in.
template <CoreOp T>
const T* made_only_for_user(Value x) {
  return x.only_user() ? x.made_by<T>() : nullptr;
}

// Each family's spellings. Those that take in several nodes come before the plain ones.
using LoweringPatterns = std::vector<LoweringPattern>;
LoweringPatterns normalization_patterns();
LoweringPatterns reduction_patterns();
LoweringPatterns elementwise_patterns();
LoweringPatterns movement_patterns();
LoweringPatterns indexing_patterns();
LoweringPatterns quantization_patterns();
LoweringPatterns linear_patterns();
LoweringPatterns window_patterns();
LoweringPatterns sampling_patterns();
LoweringPatterns control_patterns();

// A Slice's attribute {axis, start, count}, where it could be one part of a Split.
constexpr const char* kPart = "#part";

}  // namespace opfit::onnx
