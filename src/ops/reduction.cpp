#include "ops/reduction.h"

#include <array>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

const OpInfo Reduce::info = define<Reduce>({.name = "Reduce"});
const OpInfo ArgReduce::info = define<ArgReduce>({.name = "ArgReduce"});
const OpInfo CumSum::info = define<CumSum>({.name = "CumSum"});
const OpInfo Softmax::info = define<Softmax>({.name = "Softmax"});
const OpInfo Normalize::info = define<Normalize>({.name = "Normalize"});

std::string to_string(ReduceFn fn) {
  return std::array{"sum", "mean", "prod", "min", "max", "any", "all"}.at(static_cast<size_t>(fn));
}

std::string to_string(Norm norm) { return norm == Norm::standard ? "standard" : "l2"; }

Type Reduce::infer(const Types& in) const {
  Type y = in[0];
  if (fn == ReduceFn::any || fn == ReduceFn::all) {
    require_boolean(y);
  } else {
    require_number(y);
  }
  require_axes(axes, y);
  for (const int64_t axis : axes) y.shape[axis] = 1;
  return y;
}

Type ArgReduce::infer(const Types& in) const {
  require_axis(axis, in[0]);
  require_index(index);
  require(in[0].shape[axis] != 0, "axis {} of {} is empty, so it has no extreme value", axis, in[0]);
  return {index, with_size(in[0].shape, axis, 1)};
}

Type CumSum::infer(const Types& in) const {
  require_number(in[0]);
  require_axis(axis, in[0]);
  return in[0];
}

Type Softmax::infer(const Types& in) const {
  require_float(in[0]);
  require_axis(axis, in[0]);
  return in[0];
}

Type Normalize::infer(const Types& in) const {
  require_float(in[0]);
  require_axes(axes, in[0]);
  return in[0];
}

}  // namespace opfit
