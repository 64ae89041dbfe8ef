#pragma once

#include "formats/common/tensor_lists.h"

// TensorLists, and TensorArrays, whose flow is imported as a list.
namespace opfit::tensorflow::importing {

// The operands of a node, as read, that sets one element of a list.
struct ListWrite {
  Value list, index, item;
  Value handle;        // of a TensorArray, else null
  bool grows = false;  // a TensorArray's handle says so instead: it is imported as a boolean constant
};
std::optional<ListWrite> as_list_write(const Node& n);

bool is_only_concatenated(Value as_read);  // all that reads the list joins its elements along their first axis

Value overwritten(Builder& b, Value list, Value rows, bool grows);  // with `rows` as its first elements

}  // namespace opfit::tensorflow::importing
