#pragma once

#include "ops/builder.h"

// Each runtime finds the nearest cell in float32, by a formula of its own. Where a position falls on the boundary of
// two cells, the last bit decides. That can be followed only where the sizes are fixed.
namespace opfit {

// The size that runtimes give a scaled axis: the product in float32, rounded down.
int64_t scaled_length(int64_t size, float scale);

// The cell that a runtime reads for one of the result, before it is clamped to the axis.
using NearestCell = float (*)(const Resize& op, int spatial_axis, float cell, float old_size, float new_size);

bool reads_same_cells(const Resize& op, const Shape& input, NearestCell nearest);

// The op, with a Gather for each axis on which the runtime reads other cells.
Value resize_as(Builder& b, Resize op, Value x, NearestCell nearest);

}  // namespace opfit
