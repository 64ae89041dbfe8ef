#include "formats/torch/import/call.h"

// Python's arithmetic on symbolic sizes. Whole numbers are computed as Dims, so that they stay symbolic.
namespace opfit::torch {
namespace {

Dim sum_of(Dim a, Dim b) { return a + b; }
Dim difference_of(Dim a, Dim b) { return a - b; }
Dim product_of(Dim a, Dim b) { return a * b; }

Dim power_of(Dim base, Dim exponent) {
  require(exponent.value() >= 0 && exponent.value() <= 8, "the exponent is {}; allowed are 0 to 8", exponent);
  return product(Shape(exponent.value(), base));
}

template <Dim (*OnSizes)(Dim, Dim), BinaryFn Fn>
Outcome import_arithmetic(Builder& b, Call& c) {
  if (c.dtype() != DType::int64) return b.binary(Fn, c.operand("a"), c.operand("b"));
  const Dim first = c.size("a");
  return b.dim(OnSizes(first, c.size("b")));
}

template <BinaryFn Fn, bool Swapped = false>
Outcome import_comparison(Builder& b, Call& c) {
  const DType dtype = is_float(c.common_dtype("a", "b")) ? DType::float64 : DType::int64;
  return b.binary(Fn, c.operand(Swapped ? "b" : "a", dtype), c.operand(Swapped ? "a" : "b", dtype));
}

// Python's functions have several names for their one argument.
Value only_operand(Call& c) {
  for (const std::string& name : c.unread()) c.ignore({name});
  require(c.node.inputs.size() == 1, "it takes one number");
  return c.node.input(0);
}

}  // namespace

Converters size_ops() {
  return {
      {"sym_size", [](Builder& b, Call& c) -> Outcome { return b.dim(c.self().dim(c.axis("dim", c.self().rank()))); }},
      {"sym_numel", [](Builder& b, Call& c) -> Outcome { return b.dim(c.self().type().count()); }},
      {"item _local_scalar_dense", [](Builder& b, Call& c) -> Outcome { return b.reshape(c.self(), {}); }},
      {"_operator.add", import_arithmetic<sum_of, BinaryFn::add>},
      {"_operator.sub", import_arithmetic<difference_of, BinaryFn::sub>},
      {"_operator.mul", import_arithmetic<product_of, BinaryFn::mul>},
      {"_operator.floordiv", import_arithmetic<floor_div, BinaryFn::floor_div>},
      {"_operator.mod", import_arithmetic<floor_mod, BinaryFn::floor_mod>},
      {"_operator.pow", import_arithmetic<power_of, BinaryFn::pow>},
      {"torch.sym_max", import_arithmetic<max, BinaryFn::max>},
      {"torch.sym_min", import_arithmetic<min, BinaryFn::min>},
      {"_operator.truediv", [](Builder& b, Call& c) -> Outcome { return b.divide(c.operand("a"), c.operand("b")); }},
      {"_operator.neg",
       [](Builder& b, Call& c) -> Outcome {
         return c.dtype() == DType::int64 ? b.dim(-c.size("a")) : b.unary(UnaryFn::neg, c.operand("a"));
       }},
      {"_operator.eq", import_comparison<BinaryFn::equal>},
      {"_operator.ne", import_comparison<BinaryFn::not_equal>},
      {"_operator.lt", import_comparison<BinaryFn::less>},
      {"_operator.le", import_comparison<BinaryFn::less_equal>},
      {"_operator.gt", import_comparison<BinaryFn::less, true>},
      {"_operator.ge", import_comparison<BinaryFn::less_equal, true>},
      // Each result is cast to its declared dtype, which truncates.
      {"math.trunc torch.sym_float", [](Builder&, Call& c) -> Outcome { return only_operand(c); }},
  };
}

}  // namespace opfit::torch
