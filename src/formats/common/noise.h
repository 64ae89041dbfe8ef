#pragma once

#include "formats/common/format.h"
#include "ops/builder.h"
#include "ops/random.h"

// Building blocks for the formats' random ops, on top of the core op Random. Noise is float32.
namespace opfit {

Value noise(Builder& b, Distribution distribution, const Shape& shape);
Value scaled_noise(Builder& b, Distribution distribution, const Shape& shape, double scale, double offset);

// Normal noise from two tensors of uniform noise, by the Box-Muller transform.
Value normal_from_uniform(Builder& b, Value for_radius, Value for_angle);

// Samples class indices of shape [batch, samples], from unnormalized log-probabilities of shape [batch, classes].
Value sample_with_replacement(Builder& b, Value logits, Dim samples, DType index);
Value sample_without_replacement(Builder& b, Value logits, Dim samples, DType index);

// Adds a note to the model if seeded random ops will lose their seeds. Each runtime has its own generator, so a seed
// means nothing in another format. Call this before importing.
void note_lost_seeds(Model& model, const ImportOptions& options, bool (*is_seeded)(const Node&));

}  // namespace opfit
