#pragma once

#include "ops/builder.h"

// TensorFlow's tensor lists, which TFLite files hold too. A list is imported as its elements stacked along a new first
// axis. It is blank while nothing has told the shape of its elements, and then has only a length.
namespace opfit {

using ItemShape = std::optional<Shape>;  // may have -1 for a size, or be absent for an unknown rank

ItemShape item_shape_in(Value sizes);  // a scalar stands for an unknown rank

Value new_list(Builder& b, Dim length, const ItemShape& item, DType dtype);  // of zeros
bool is_blank_list(Value imported);

// Both replace a blank list by zeros with elements of the shape `item`, and return any other list as it is.
Value readable_list(Builder& b, Value list, const ItemShape& item = std::nullopt);
Value writable_list(Builder& b, Value list, const Shape& item);

// `rows` with the list's element shape. The Reshape fails at run time if the sizes differ.
Value fitted_to_list(Builder& b, Value list, Value rows);
Value with_length(Builder& b, Value list, Dim length);  // cut, or filled up with zeros
Value with_item(Builder& b, Value list, Value index, Value item, bool may_grow);

Outcome import_list_from_tensor(Builder& b, const Node& n);
Outcome import_list_stack(Builder& b, const Node& n);
Outcome import_list_get_item(Builder& b, const Node& n);
Outcome import_list_push_back(Builder& b, const Node& n);
Outcome import_list_pop_back(Builder& b, const Node& n);
Outcome import_list_length(Builder& b, const Node& n);

}  // namespace opfit
