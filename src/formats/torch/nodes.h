#pragma once

#include "graph/node.h"

// How a node of a .pt2 file looks as read. Its type is its target without "torch.ops." and ".default", such as
// "aten.add.Tensor". Arguments that are literals are attributes, and None is left out. Tensors and symbolic numbers are
// inputs; the latter are scalars of type int64, float64 or bool.
namespace opfit::torch {

constexpr const char* kOperands = "operands";  // for each input, the name of the argument that it is, or is a part of

constexpr const char* kComplexOperands = "complex_operands";  // those arguments that the file declares as complex

// On as_strided: its input is contiguous and starts at the first element of its memory.
constexpr const char* kOwnsPlainMemory = "owns_plain_memory";

// The reader adds these nodes, to spell out what in-place ops do.

// (self, written, the view's other operands) -> `self`, after its view was given the value `written`. Has the view's
// attributes, its op as "view", and as "part" which of its "parts" outputs was written.
constexpr const char* kWriteThroughView = "write_through_view";
// Stands for a tensor that an in-place op may or may not have changed, as PyTorch's "view" may be a copy.
constexpr const char* kUncertainWrite = "uncertain_write";
constexpr const char* kReadBuffer = "read_buffer";    // (initial value) -> the value that the last call left
constexpr const char* kWriteBuffer = "write_buffer";  // (new value, initial value, the output of read_buffer)

struct Target {
  std::string op;  // the same for all overloads, and for the in-place form: "add" for "aten.add_.Tensor"
  bool is_in_place = false;
};
Target parse_target(std::string_view type);

DType real_dtype_of(DType dtype);  // of a complex number's parts; any other dtype stays

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops);
bool is_imported(std::string_view op);  // takes Target::op

}  // namespace opfit::torch
