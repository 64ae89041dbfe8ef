#pragma once

#include "ops/builder.h"

// A TensorList, or the flow of a TensorArray, is imported as its elements stacked along a new first axis. A list is
// blank while nothing has told the shape of its elements. It then has only a length.
namespace opfit::tensorflow::importing {

bool is_blank_list(Value imported);
Value zeros_in_place_of(Builder& b, Value blank, const Shape& item);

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
