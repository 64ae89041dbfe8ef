#pragma once

#include "ops/builder.h"

// The fused layers of a transformer, in float32. Importers write them out, so that passes, rewrites and the quantizer
// know one form. Only fuse_attention() makes these ops, just before lowering and only where the target has them, so
// they have no kernels.
namespace opfit {

// softmax(scale * query key^T + bias) value
// (query [B, H, T, D], key [B, K, L, D], value [B, K, L, E], optional bias [B or 1, H or 1, T, L]) -> [B, H, T, E]
// Each of the K heads of keys and values serves H / K consecutive heads of queries. The bias must not contain the
// lowest finite float, because runtimes treat that as minus infinity.
struct Attention {
  static const OpInfo info;
  float scale = 1;
  // A query is "blind" if its bias is minus infinity for every key. With this set it gives 0; otherwise it may give
  // NaN.
  bool zeroes_blind_rows = false;

  Type infer(const Types& in) const;
};

// Rotary embedding, which rotates element i of each head together with element i + D / 2.
// (x [B, H, T, D], cosines [B, T, D / 2], sines [B, T, D / 2]). With `heads_last`, x is [B, T, H, D].
struct Rotary {
  static const OpInfo info;
  bool heads_last = false;

  Type infer(const Types& in) const;
};

// x / sqrt(mean(x * x) + epsilon), along the last axis.
struct RmsNormalize {
  static const OpInfo info;
  float epsilon = 0;

  Type infer(const Types& in) const;
};

// Rotary embedding written out, for the first `turned` elements of each head. All have rank 4, with the head size last.
// With `interleaved`, each even element is rotated together with the next.
Value rotated(Builder& b, Value x, Dim turned, Value cosines, Value sines, bool interleaved);

}  // namespace opfit
