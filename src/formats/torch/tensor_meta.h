#pragma once

#include "formats/common/json.h"
#include "graph/type.h"

// Reads the schema's TensorMeta and its parts. Damage is a Refusal or a Json::exception.
namespace opfit::torch {

const Json& list_at(const Json& object, const char* key);
int64_t integer_of(const Json& number);
double number_of(const Json& number);  // infinities and NaN are strings
DType dtype_of_code(int64_t scalar_type);

// Symbolic sizes are SymPy source text. It is only compared, never evaluated.
using SizeFromText = std::function<Dim(const std::string& expression)>;
Type type_of(const Json& meta, const SizeFromText& symbolic);

bool is_contiguous(const Json& meta);  // at the sizes of the export's example inputs

}  // namespace opfit::torch
