#pragma once

#include "formats/tflite/import/families.h"

// TensorFlow's tensor lists, which a file holds as Flex ops. A list is imported as one tensor, with the elements
// stacked along its first axis.
namespace opfit::tflite::importing {

OpConverters list_converters();

bool is_list(Value as_read);

// A list is blank if it was reserved before the shape of its elements was known, and nothing has been written to it
// yet.
bool is_blank_list(Value imported);
// The zeros that replace a blank list, with the element shape of `written`, the list's type after a write.
Value zeros_in_place_of(Builder& b, Value blank, const Type& written);

}  // namespace opfit::tflite::importing
