#pragma once

#include <map>

#include "graph/model.h"

namespace opfit {

// A model's metadata, in one form for all formats: keys and values, as in ONNX's metadata_props. A value may be any
// bytes. Keys are the file's own, except for the keys and key prefixes below.
using Metadata = std::map<std::string, std::string>;

namespace metadata_key {
constexpr const char* kDoc = "doc_string";       // ONNX's description of the model
constexpr const char* kClassNames = "names";     // "{0: 'cat', 1: 'dog'}", as Ultralytics writes it
constexpr std::string_view kFile = "file ";      // + the name of a file in TFLite's appended zip
constexpr std::string_view kLayout = "layout ";  // + the name of an input or output; "[N,C,H,W]"
constexpr std::string_view kModelInfo =
    "model_info ";  // + a setting of OpenVINO's Model API, named as in its ONNX files
constexpr std::string_view kRuntimeInfo = "rt_info/";  // + the path of any other entry of IR's rt_info
}  // namespace metadata_key

inline std::string prefixed(std::string_view prefix, std::string_view name) { return std::string(prefix).append(name); }
std::string value_of(const Metadata& metadata, const std::string& key);  // empty if there is none
Strings words_of(const std::string& text);                               // split at white space

bool is_text(std::string_view bytes);  // UTF-8 with no NUL
// For formats whose metadata must be text: binary data is encoded as a base64 data URL, and decoded from one.
std::string encoded_as_text(const std::string& bytes);
std::string decoded_from_text(const std::string& text);

}  // namespace opfit
