#pragma once

#include "ops/builder.h"

// Each runtime finds the nearest cell in float32, by a formula of its own. Where a position falls on the boundary of
// two cells, the last bit decides.
namespace opfit {

// The size that runtimes give a scaled axis: the product in float32, rounded down.
int64_t scaled_length(int64_t size, float scale);

// The cell that a runtime reads for one of the result, before it is clamped to the axis.
using NearestCell = float (*)(const Resize& op, int spatial_axis, float cell, float old_size, float new_size);

// How a runtime gets from a cell of the result to a position in the input. With align_corners, both kinds multiply by
// (old size - 1) / (new size - 1). Neither allows for rounding errors at a tie, as the core op does.
enum class Stepping : uint8_t {
  divide,    // by new size / old size
  multiply,  // by old size / new size
};

// Whether the runtime and the op agree at every size that the input may have.
bool reads_same_cells(const Resize& op, const Shape& input, NearestCell nearest, Stepping stepping = Stepping::divide);

// The op, with a Gather for each axis on which the runtime may read other cells.
Value resize_as(Builder& b, Resize op, Value x, NearestCell nearest, Stepping stepping = Stepping::divide);

// Where the core op reads for each cell of the result, along one axis: float32[new size].
Value source_positions(Builder& b, const Resize& op, int spatial_axis, Dim old_size);

// Whole numbers. A position that lies within `tie_margin` of the middle of two cells counts as a tie.
Value rounded_positions(Builder& b, Value positions, Rounding rounding, double tie_margin);

// Whole float32 numbers as int32 indices into an axis. Those outside it go to its ends.
Value clamped_indices(Builder& b, Value cells, Dim size);

}  // namespace opfit
