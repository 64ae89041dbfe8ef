#pragma once

#include "formats/common/tensor_lists.h"
#include "formats/tflite/import/families.h"

// TensorFlow's tensor lists, which a file holds as Flex ops.
namespace opfit::tflite::importing {

OpConverters list_converters();

bool is_list(Value as_read);

}  // namespace opfit::tflite::importing
