#pragma once

#include "formats/tflite/import/families.h"

// TensorFlow's tensor lists, which a file holds as Flex ops. Raised, a list is one tensor whose rows are its elements.
namespace opfit::tflite::importing {

OpConverters list_converters();

bool is_list(Value as_read);

// A list may be reserved before the shape of its elements is known. It is then blank until something is written.
bool is_blank_list(Value imported);
// The zeros that a blank list stands for, given what it has become after a write.
Value zeros_in_place_of(Builder& b, Value blank, const Type& written);

}  // namespace opfit::tflite::importing
