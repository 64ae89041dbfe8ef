#pragma once

#include "passes/rules.h"

namespace opfit {

Rules activation_rules();     // fuse decomposed activations
Rules normalization_rules();  // fuse decomposed softmax and norms
Rules arithmetic_rules();     // neutral operands, and chains of constants, Clips and Casts
Rules weight_rules();         // what a convolution or a matrix product can absorb
Rules movement_rules();       // Slices, Concats, Pads and Gathers
Rules guard_rules();          // guards against NaN that can never apply
Rules block_rules();          // recognise Reshape, Transpose, Reshape as DepthToSpace and the like

}  // namespace opfit
