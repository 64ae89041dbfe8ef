#pragma once

#include "passes/rules.h"

namespace opfit {

Rules activation_rules();     // activations that were written out
Rules normalization_rules();  // softmax and norms that were written out
Rules arithmetic_rules();     // neutral operands, and chains of constants, Clips and Casts
Rules weight_rules();         // what a convolution or a matrix product can absorb
Rules movement_rules();       // Slices, Concats, Pads and Gathers
Rules block_rules();          // Reshape, Transpose, Reshape

}  // namespace opfit
