#pragma once

#include "graph/node.h"

// The keys under which the reader keeps the parts of a TFLite file that opfit's graph has no field for. The op
// converters and the writer read them.
namespace opfit::tflite::extra {

// In Model::extras. Each metadata entry is a uint8 tensor named kMetadata + its name.
constexpr const char* kDescription = "description";
constexpr std::string_view kMetadata = "metadata:";
constexpr const char* kArchive = "archive";  // the appended zip, with offsets from its own start

// In the extras of a graph and of its ports. A port has a name for each key, empty if that signature omits it.
constexpr const char* kSignatureKeys = "signature_keys";
constexpr const char* kSignatureNames = "signature_names";
constexpr const char* kTensorCount = "tensor_count";  // of a graph, with the tensors that nothing uses

// In the extras of a value.
constexpr const char* kIndex = "index";              // of a computed tensor, in its subgraph
constexpr const char* kElement = "element";          // names an opaque type
constexpr const char* kTensorType = "tensor_type";   // its code
constexpr const char* kBytes = "bytes";              // the buffer of an opaque constant
constexpr const char* kVariant = "variant";          // of a tensor list's elements: type, has_rank, shape...
constexpr const char* kPlaceholder = "placeholder";  // the `shape` beside a `shape_signature`
constexpr const char* kVariable = "is_variable";     // state; the constant is its initial value
constexpr const char* kMin = "min";
constexpr const char* kMax = "max";
constexpr const char* kUnsupported = "unsupported";  // why it can be neither imported nor written

// Among the attributes of a node.
constexpr const char* kCustomOptions = "custom_options";  // a uint8 tensor
constexpr const char* kUnknownOptions = "#unknown_options";
constexpr const char* kMutatingInputs = "#mutating_inputs";
constexpr const char* kIntermediateTypes = "#intermediate_types";
constexpr const char* kIntermediateScales = "#intermediate_scales";  // 0 for one that is not quantized
constexpr const char* kIntermediateZeroPoints = "#intermediate_zero_points";

inline bool is_variable(Value x) { return x && x.data().extras.has(kVariable); }

// Metadata that refers to tensors or operators by their index, and so is wrong once the file is written anew.
inline bool is_positional_metadata(std::string_view name) {
  return name == "OfflineMemoryAllocation" || name == "model_control_dependencies" || name == "debug_metadata" ||
         name == "COMPRESSION_METADATA" || name == "buffer_location";
}

}  // namespace opfit::tflite::extra
