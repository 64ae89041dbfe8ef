#pragma once

#include "ops/builder.h"

// Reproduces a runtime's nearest-neighbour Resize exactly. Each runtime computes the input index in float32 by its own
// formula, so where a position falls on the boundary between two cells (elements along an axis), runtimes can disagree.
namespace opfit {

// The size that runtimes give a scaled axis: the product in float32, rounded down.
int64_t scaled_length(int64_t size, float scale);

// A runtime's formula: the input index that it reads for output index `cell`, before clamping to the axis.
using NearestCell = float (*)(const Resize& op, int spatial_axis, float cell, float old_size, float new_size);

// How a runtime maps an output index to a position in the input. With align_corners, both multiply by (old size - 1) /
// (new size - 1). Unlike the core op, neither tolerates rounding errors at a tie.
enum class Stepping : uint8_t {
  divide,    // by new size / old size
  multiply,  // by old size / new size
};

// Whether the runtime and the core op read the same input cells, at every size that the input may have.
bool reads_same_cells(const Resize& op, const Shape& input, NearestCell nearest, Stepping stepping = Stepping::divide);

// Builds a Resize that matches the runtime: a Gather on each axis where it may differ from the core op, and the core op
// for the rest.
Value resize_as(Builder& b, Resize op, Value x, NearestCell nearest, Stepping stepping = Stepping::divide);

// The input position that the core op reads for each output index along one axis, as float32[new size].
Value source_positions(Builder& b, const Resize& op, int spatial_axis, Dim old_size);

// Rounds positions to whole numbers. One within `tie_margin` of halfway between two cells counts as a tie.
Value rounded_positions(Builder& b, Value positions, Rounding rounding, double tie_margin);

// Converts whole float32 numbers to int32 indices, clamped to an axis of `size`.
Value clamped_indices(Builder& b, Value cells, Dim size);

}  // namespace opfit
