#pragma once

#include <cstdint>

// The field numbers of TensorFlow's messages, and the names of what the reader adds to nodes.
namespace opfit::tensorflow {

// clang-format off
struct EntryField { enum : uint32_t { key = 1, value }; };
struct GraphField { enum : uint32_t { node = 1, library, versions = 4 }; };
struct VersionsField { enum : uint32_t { producer = 1 }; };
struct LibraryField { enum : uint32_t { function = 1 }; };
struct FunctionField { enum : uint32_t { signature = 1, node = 3, ret, control_ret = 6 }; };
struct OpField { enum : uint32_t { name = 1, input_arg, output_arg }; };
struct ArgumentField { enum : uint32_t { name = 1 }; };
struct NodeField { enum : uint32_t { name = 1, op, input, attr = 5 }; };
struct AttributeField { enum : uint32_t { list = 1, s, i, f, b, type, shape, tensor, placeholder, func }; };
struct ListField { enum : uint32_t { s = 2, i, f, b, type, shape, tensor, func }; };
struct FunctionNameField { enum : uint32_t { name = 1 }; };
struct ShapeField { enum : uint32_t { dim = 2, unknown_rank }; };
struct DimField { enum : uint32_t { size = 1 }; };
struct TensorField {
  enum : uint32_t { dtype = 1, shape, content = 4, float_val, double_val, int_val, string_val, scomplex_val, int64_val,
                    bool_val, dcomplex_val, half_val, uint32_val = 16, uint64_val };
};
struct SavedModelField { enum : uint32_t { meta_graph = 2 }; };
struct MetaGraphField { enum : uint32_t { meta_info = 1, graph, saver, signature = 5 }; };
struct MetaInfoField { enum : uint32_t { tags = 4 }; };
struct SaverField { enum : uint32_t { restore_op_name = 3 }; };
struct SignatureField { enum : uint32_t { inputs = 1, outputs }; };
struct TensorInfoField { enum : uint32_t { name = 1, dtype, shape }; };
struct BundleHeaderField { enum : uint32_t { shard_count = 1, endianness }; };
struct BundleEntryField { enum : uint32_t { dtype = 1, shape, shard, offset, size, slices = 7 }; };
// clang-format on

// Attributes that start with '#' are added by the reader.
constexpr const char* kRefusal = "#refusal";     // why the node cannot be imported
constexpr const char* kNewState = "#new_state";  // on (variable, value): what the variable holds after the call

constexpr const char* kDataFiles = "data_files";  // in a model's extras: the files of its variables

}  // namespace opfit::tensorflow
