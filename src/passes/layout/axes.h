#pragma once

#include "ops/builder.h"

// How axes pass through Transposes and Reshapes.
namespace opfit {

// The axes in their new order, without those of size 1, which have no bearing on the order of the elements.
Ints order_of_elements(const Shape& shape, const Perm& perm);
bool moves_elements(const Shape& shape, const Perm& perm);

// The permutation of a node that only reorders axes: a Transpose, or a Reshape that moves axes of size 1.
std::optional<Perm> transposition(const Node& node);
bool is_transposition(const Node& node);

Value root_of(Value x);  // the nearest value upstream that is not a transposition

// Transposes x, with at most one node applied to its root: a Transpose, or a Reshape if no elements move.
Value transposed(Builder& b, Value x, const Perm& perm);

// Axes on the two sides of a Reshape that hold the same elements. Axes of size 1 are in no group.
struct AxisGroup {
  Ints from, to;
};
std::vector<AxisGroup> axis_groups(const Shape& from, const Shape& to);

// The permutation after a Reshape that has the same effect as `perm` before it, if each group stays together.
std::optional<Perm> carried_across(const Shape& from, const Shape& to, const Perm& perm);

// Whether a spatial op has its channels last; nullopt for an op that has no layout.
std::optional<bool> has_channels_last(const Op& op);
Op with_layout(const Op& op, bool channels_last);

}  // namespace opfit
