#pragma once

#include "formats/common/lower.h"

// Helpers that ONNX's lowering patterns share. Each emitted node records, as its version, the lowest opset that it
// needs. If the user asked for no opset, patterns lower for the default one, and `finish` picks the highest that any
// node needs.
namespace opfit::onnx {

int opset(const Lowering& b);                       // the opset being lowered for
bool can_use(const Lowering& b, int needed_opset);  // always true if no opset was asked for

// Both refuse an op that the opset lacks.
Node& emit_node(Lowering& b, std::string_view type, const Values& inputs, const Types& outputs,
                Attributes attributes = {});
Value emit(Lowering& b, std::string_view type, const Values& inputs, const Type& output, Attributes attributes = {});
// Records that the node which produces `result` needs this opset, or refuses: "`what` needs opset 18".
Value needing(Lowering& b, int needed_opset, std::string_view what, Value result);

// A type that the target has this op's kernel for, and that holds every value of `dtype`. Refuses if there is none.
DType working_dtype(const Lowering& b, std::string_view type, DType dtype);
// The same stored values under another encoding: a Cast, or an Identity that `finish` drops.
Value stored_as(Lowering& b, Value x, const Encoding& encoding);
// Emits an op in its working_dtype, with casts around it if needed. `data` are the inputs to cast; `others` follow them
// unchanged.
Value compute(Lowering& b, std::string_view type, const Values& data, const Type& output, Attributes attributes = {},
              const Values& others = {});

// Like `compute`, for an op whose list of integers is an attribute before opset `input_since`, and its last input from
// then on.
Value compute_with_list(Lowering& b, std::string_view type, Value x, const Type& output, Attribute list,
                        int input_since, Attributes attributes = {});

// The op that produces `x`, if it is a T and `x` has only one user, so that a lowering pattern may fuse it. Else null.
template <CoreOp T>
const T* made_only_for_user(Value x) {
  return x.only_user() ? x.made_by<T>() : nullptr;
}

// The lowering patterns of each family of ops. Those that fuse several nodes come before the plain ones.
LoweringPatterns attention_patterns();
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
LoweringPatterns block_patterns();
LoweringPatterns random_patterns();

// Marks a Slice that `finish` may merge with others into a Split. The attribute's value is {axis, start, count}.
constexpr const char* kPart = "#part";

}  // namespace opfit::onnx
