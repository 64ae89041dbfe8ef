#pragma once

#include "ops/builder.h"

// Helpers for reading a node's inputs and attributes, in any format.
namespace opfit {

// The input at `index`, or null if it is omitted or has no elements, which is another way to omit it.
Value given_input(const Node& n, size_t index);

int64_t positive_attribute(const Node& n, std::string_view name, std::optional<int64_t> fallback = {});
bool may_be_negative(Value indices);
bool holds_only(Value integers, Dim size);  // whether every element is known to equal `size`

}  // namespace opfit
