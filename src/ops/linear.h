#pragma once

#include "graph/op.h"

namespace opfit {

// (a [..., M, K], b [..., K, N], optional bias [N]). `b` has rank 2, or the rank of `a` with batch axes of size 1
// broadcast. The transposes swap the last two axes of an input first.
// With weight-only quantization, the weights are a Dequantize of a constant. `dynamic` then allows a runtime to
// quantize the other input on the fly (TFLite's hybrid kernels, ONNX's MatMulInteger); the engine does not.
struct MatMul {
  static const OpInfo info;
  bool transpose_a = false;
  bool transpose_b = false;
  bool dynamic = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class Cell : uint8_t { rnn, gru, lstm };
std::string to_string(Cell cell);
int gate_count(Cell cell);

// One direction of a recurrent layer with the usual sigmoid and tanh. Gates are in ONNX's order: z, r, h for a GRU,
// and i, o, f, c for an LSTM.
// (x [T, B, I], w [G*H, I], r [G*H, H], w_bias [G*H], r_bias [G*H], h [B, H], and for an LSTM c [B, H])
//   -> (y [T, B, H], last h, and for an LSTM last c)
struct Recurrent {
  static const OpInfo info;
  Cell cell = Cell::lstm;
  bool reverse = false;  // y stays in the order of x
  bool linear_before_reset = false;

  Types infer(const Types& in) const;
  Tensors run(const Tensors& in, const Types& out) const;
};

}  // namespace opfit
