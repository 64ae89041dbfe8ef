#pragma once

#include <array>
#include <optional>
#include <span>

#include "graph/type.h"

// The facts of TFLite's FlatBuffers schema: op codes, option tables, enums and field numbers.
namespace opfit::tflite {

enum class FieldType : uint8_t {
  boolean,
  int8,
  int32,
  int64,
  float32,
  subgraph,
  text,  // from here on: vectors, which may be absent
  bytes,
  booleans,
  int32s,
  int64s,
  floats,
  subgraphs,
};

struct Field {
  std::string_view name;  // empty for a field that was withdrawn
  FieldType type = FieldType::int32;
  int64_t fallback = 0;
  std::span<const std::string_view> names;  // of an enum's values

  bool is_vector() const { return type >= FieldType::text; }
};

struct OptionTable {
  int id = 0;           // in its union; 0 for an op that has no options
  bool second = false;  // it is in the union `builtin_options_2`
  std::vector<Field> fields;
};

struct Builtin {
  std::string_view name;
  OptionTable options;
};

constexpr int kCustomCode = 32;
constexpr int kLargestOldCode = 127;
constexpr std::string_view kCustomDomain = "custom";
constexpr const char* kFileIdentifier = "TFL3";
constexpr uint32_t kSchemaVersion = 3;

// The members of the union SparseIndexVector, from 1.
inline constexpr std::array kSparseIndexDTypes{DType::int32, DType::uint16, DType::uint8};

// A code that is newer than this schema is named BUILTIN_<code>, and has no options.
std::string builtin_name(int code);
std::optional<int> builtin_code(std::string_view name);
const OptionTable& options_of(int code);

std::span<const std::string_view> tensor_type_names();  // "FLOAT32", ..., by code
DType dtype_of_tensor_type(int code);                   // opaque for strings, resources and the like
std::optional<int> tensor_type_of(DType dtype);

namespace field {
enum Model : uint8_t { version, operator_codes, subgraphs, description, buffers, metadata = 6, signature_defs };
namespace code {
enum OperatorCode : uint8_t { deprecated_builtin_code, custom_code, version, builtin_code };
}
namespace subgraph {
enum SubGraph : uint8_t { tensors, inputs, outputs, operators, name };
}
namespace tensor {
enum Tensor : uint8_t {
  shape,
  type,
  buffer,
  name,
  quantization,
  is_variable,
  sparsity,
  shape_signature,
  has_rank,
  variant_tensors,
  external_buffer,
};
}
namespace quantization {
enum QuantizationParameters : uint8_t { min, max, scale, zero_point, details_type, details, quantized_dimension };
}
namespace sparsity {
enum SparsityParameters : uint8_t { traversal_order, block_map, dim_metadata };
}
namespace level {
enum DimensionMetadata : uint8_t { format, dense_size, segments_type, segments, indices_type, indices };
}
namespace variant {
enum VariantSubType : uint8_t { shape, type, has_rank };
}
namespace op {
enum Operator : uint8_t {
  opcode_index,
  inputs,
  outputs,
  options_type,
  options,
  custom_options,
  custom_options_format,
  mutating_variable_inputs,
  intermediates,
  large_custom_options_offset,
  large_custom_options_size,
  options_2_type,
  options_2,
};
}
namespace buffer {
enum Buffer : uint8_t { data, offset, size };
}
namespace entry {
enum MetadataOrTensorMap : uint8_t { name, index };
}
namespace signature {
enum SignatureDef : uint8_t { inputs, outputs, key, subgraph_index = 4 };
}
}  // namespace field

}  // namespace opfit::tflite
