#pragma once

#include <cstdint>
#include <string_view>

// The field numbers of ONNX's messages, and the keys of `extras` for what Graph and Node have no member for.
namespace opfit::onnx {

// clang-format off
struct ModelField {
  enum : uint32_t { ir_version = 1, producer_name, producer_version, domain, model_version, doc_string, graph,
                    opset_import, metadata_props = 14, functions = 25 };
};
struct OpsetField { enum : uint32_t { domain = 1, version }; };
struct EntryField { enum : uint32_t { key = 1, value }; };
struct GraphField {
  enum : uint32_t { node = 1, name, initializer = 5, doc_string = 10, input, output, value_info,
                    sparse_initializer = 15 };
};
struct FunctionField {
  enum : uint32_t { name = 1, input = 4, output, node = 7, opset_import = 9, domain, attribute_proto, overload = 13 };
};
struct NodeField { enum : uint32_t { input = 1, output, name, op_type, attribute, doc_string, domain, overload,
                                     metadata_props }; };
struct AttributeField {
  enum : uint32_t { name = 1, f, i, s, t, g, floats, ints, strings, tensors, doc_string = 13, type = 20,
                    ref_attr_name, sparse_tensor };
};
struct AttributeType {
  enum : int64_t { undefined, number, integer, text, tensor, graph, numbers, integers, texts, sparse_tensor = 11 };
};
struct ValueInfoField { enum : uint32_t { name = 1, type, doc_string, metadata_props }; };
struct TypeField { enum : uint32_t { tensor = 1, sequence = 4, map, sparse_tensor = 8, optional }; };
struct TensorTypeField { enum : uint32_t { elem_type = 1, shape }; };
struct ShapeField { enum : uint32_t { dim = 1 }; };
struct DimField { enum : uint32_t { value = 1, param }; };
struct TensorField {
  enum : uint32_t { dims = 1, data_type, float_data = 4, int32_data, string_data, int64_data, name, raw_data,
                    double_data, uint64_data, doc_string, external_data, data_location, metadata_props = 16 };
};
struct SparseField { enum : uint32_t { values = 1, indices, dims }; };
// clang-format on

// Attributes that start with '#' are added by the reader. They are not in the file.
constexpr const char* kCaptures = "#captures";  // how many of its last inputs its bodies read from outside
constexpr const char* kNodeDoc = "#doc";
constexpr const char* kOutOfOrder = "#out_of_order";  // the file has it before a node that feeds it
constexpr std::string_view kVerbatim = "#verbatim:";  // name prefix of an attribute that is kept as raw protobuf

// Keys in a value's extras.
constexpr const char* kElement = "element";  // what an opaque value holds
constexpr const char* kElementCode = "element_code";
constexpr const char* kTypeMessage = "type_message";      // of a sequence, map or optional
constexpr const char* kTensorMessage = "tensor_message";  // of an opaque constant, without its name

// Keys in a model's extras. `kDoc` is also used for graphs and ports.
constexpr const char* kDoc = "doc_string";
constexpr const char* kOpset = "opset";                 // of the default domain
constexpr const char* kOpsetDomains = "opset_domains";  // the other domains
constexpr const char* kOpsetVersions = "opset_versions";
constexpr const char* kMetadataKeys = "metadata_keys";
constexpr const char* kMetadataValues = "metadata_values";

}  // namespace opfit::onnx
