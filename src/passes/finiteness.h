#pragma once

#include "graph/node.h"

// What the graph shows about infinities and NaNs. Two things are taken for granted: ordinary arithmetic
// does not overflow, and a model's input is finite if it feeds a convolution or a matrix product. Any other input may
// be a mask, and hold minus infinity.
namespace opfit {

bool is_surely_finite(Value x);
bool is_finite_or_masked(Value x);  // minus infinity is allowed too

// A weaker test, which trusts inputs and ordinary layers: whether one of the last `depth` layers before x can make an
// infinity or NaN, as a logarithm or a division by a computed value can.
bool may_not_be_finite(Value x, int depth = 6);

// If `scores` is a sum with one surely finite operand, returns the other operand; otherwise `scores` itself.
Value mask_in(Value scores);

// Matches Select(IsNaN(softmax), constant, softmax), which PyTorch writes for rows that are wholly masked. Returns the
// Softmax, or null if the node is anything else.
const Node* softmax_guarded_by(const Node& select);

}  // namespace opfit
