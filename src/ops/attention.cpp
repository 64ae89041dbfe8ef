#include "ops/attention.h"

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

const OpInfo Attention::info = define<Attention>({.name = "Attention", .min_inputs = 3, .max_inputs = 4});
const OpInfo Rotary::info = define<Rotary>({.name = "Rotary", .min_inputs = 3, .max_inputs = 3});
const OpInfo RmsNormalize::info = define<RmsNormalize>({.name = "RmsNormalize"});

Type Attention::infer(const Types& in) const {
  for (const Type& x : in) require_rank(x, 4, "an input of attention");
  return in[0].with_shape(with_size(in[0].shape, 3, in[2].dim(3)));
}

Type Rotary::infer(const Types& in) const {
  const Type& x = in[0];
  require_rank(x, 4, "the input");
  for (const Type& table : {in[1], in[2]})
    require_shape(table, {x.dim(0), x.dim(heads_last ? 1 : 2), floor_div(x.dim(3), 2)}, "a table of angles");
  return x;
}

Type RmsNormalize::infer(const Types& in) const {
  require_axis(0, in[0]);
  return in[0];
}

Value rotated(Builder& b, Value x, Dim turned, Value cosines, Value sines, bool interleaved) {
  const Dim half = floor_div(turned, 2);
  const Value first = b.slice(x, 3, Range{0, half, interleaved ? 2 : 1});
  const Value second = b.slice(x, 3, interleaved ? Range{1, half, 2} : Range{half, half});
  Values parts{b.minus(b.times(first, cosines), b.times(second, sines)),
               b.plus(b.times(first, sines), b.times(second, cosines))};
  if (interleaved) parts = {b.reshape(b.stack(parts, 4), with_size(x.shape(), 3, turned))};
  if (turned != x.dim(3)) parts.push_back(b.slice(x, 3, turned, x.dim(3) - turned));
  return b.reshape(b.concat(parts, 3), x.shape());
}

}  // namespace opfit
