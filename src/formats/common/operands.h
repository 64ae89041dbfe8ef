#pragma once

#include "ops/builder.h"

// What can be told of a node's inputs and attributes, in any format.
namespace opfit {

// Null for an input that is omitted, or stands for that by having no elements.
Value given_input(const Node& n, size_t index);

int64_t positive_attribute(const Node& n, std::string_view name, std::optional<int64_t> fallback = {});
bool may_be_negative(Value indices);
bool holds_only(Value integers, Dim size);  // whether each element is known to be that size

}  // namespace opfit
