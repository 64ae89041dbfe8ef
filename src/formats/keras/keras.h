#pragma once

#include "formats/common/format.h"

// Keras models of versions 2 and 3, as an HDF5 file (.h5) or a zip archive (.keras). They are only read.
//
// A node is one call of a layer, and nested models are inlined. Its type is the layer's class ("Dense"), a TensorFlow
// function ("tf.concat") or a Keras operation ("keras.ops.Mean"), and its version is Keras's major version. Its inputs
// are the tensors among the call's arguments, their masks, and then the layer's weights. Each entry of the layer's
// config is an attribute that holds JSON text.
namespace opfit::keras {

inline constexpr Dialect kDialect{"keras", "Keras"};
extern const Format kFormat;

inline constexpr std::string_view kCustomDomain = "custom";  // of a layer whose class is not Keras's own

// The further attributes of a node.
inline constexpr const char* kCallAttribute =
    "call";  // JSON: "args" and "kwargs", with each tensor as {"input": index}
inline constexpr const char* kMasksAttribute = "masks";  // for each tensor, the index of its mask's input, or -1
inline constexpr const char* kMinorAttribute = "minor_version";
inline constexpr const char* kWeightsAttribute = "weights";  // how many

Match recognize(const MappedFile& file);
Model read(const MappedFile& file);
Problems import_ops(Model& model, const ImportOptions& options);
Strings imported_ops();

}  // namespace opfit::keras
