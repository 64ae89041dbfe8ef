#include <algorithm>
#include <cmath>

#include "legalize/rewrites/weights.h"

// Elementwise functions and look-ups in terms of the float arithmetic that NPUs have: sums, products, ramps and
// Sigmoid.
namespace opfit {
namespace {

using U = UnaryFn;
using B = BinaryFn;

// e^x is Sigmoid(x) / Sigmoid(-x). Devices compute Sigmoid to an absolute error, so that quotient is poor where either
// is small. Taking it at x / 4, and squaring twice, keeps both above 0.05 over the whole range of float16.
Outcome exp_by_sigmoids(Builder& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn != U::exp || !x.is_float() || x.dtype() == DType::float64) return Outcome::no_match();
  const Value root = b.divide(b.unary(U::sigmoid, b.times(x, 0.25)), b.unary(U::sigmoid, b.times(x, -0.25)));
  const Value square = b.times(root, root);
  return b.times(square, square);
}

Outcome divide_by_rsqrt(Builder& b, const Binary& op, const Node& n) {
  const auto* root = n.input(1).made_by<Unary>();
  if (op.fn != B::div || !root || root->fn != U::sqrt || is_quantized(n)) return Outcome::no_match();
  const Value radicand = n.input(1).producer()->input(0);
  return radicand.is_float() ? Outcome(b.times(n.input(0), b.unary(U::rsqrt, radicand))) : Outcome::no_match();
}

// A compiler may shrink a constant that was broadcast for it. It cannot shrink one that is computed: Clip(x, 1, 1) is
// all ones, in the shape of x.
Outcome compute_constant_operand(Builder& b, const Binary& op, const Node& n) {
  const bool is_arithmetic = op.fn == B::sub || op.fn == B::div || op.fn == B::max;
  if (!is_arithmetic || is_quantized(n) || !n.output().is_float()) return Outcome::no_match();
  Values inputs = n.inputs;
  const int constant = inputs[0].is_constant() ? 0 : 1;
  if (!inputs[constant].is_constant()) return Outcome::no_match();
  inputs[constant] = b.times(b.clip(inputs[1 - constant], 1, 1), inputs[constant]);
  return b.add(op, inputs);
}

Outcome minimum_as_maximum(Builder& b, const Node& n) {
  const auto* binary = n.as<Binary>();
  const auto* reduce = n.as<Reduce>();
  const bool is_minimum = (binary && binary->fn == B::min) || (reduce && reduce->fn == ReduceFn::min);
  if (!is_minimum || !n.input(0).is_float()) return Outcome::no_match();
  Values negated;
  for (const Value x : n.inputs) negated.push_back(b.unary(U::neg, x));
  return b.unary(U::neg, b.add(binary ? Op(Binary{B::max}) : Op(Reduce{ReduceFn::max, reduce->axes}), negated));
}

constexpr int64_t kWholeInHalf = 2048;  // float16 holds every integer up to this

// The integers from which `x` was cast to a wider type, or else `x`.
Value before_widening(Value x) {
  if (const Value reals = x.made_by<Cast>() ? x.producer()->input(0) : x; reals.made_by<Dequantize>()) {
    const Value stored = reals.producer()->input(0);  // as cast_by_dequantizing leaves it
    const bool is_plain = stored.made_by<Reinterpret>() && stored.quantization() == Quantization::per_tensor(1, 0);
    if (is_plain && is_signed(x.dtype()) && byte_size(x.dtype()) > byte_size(stored.dtype()) &&
        !stored.producer()->input(0).is_quantized()) {
      return stored.producer()->input(0);
    }
  }
  while (x.made_by<Cast>() && is_integer(x.producer()->input(0).dtype())) {
    const DType from = x.producer()->input(0).dtype();
    if (byte_size(from) >= byte_size(x.dtype()) || !is_signed(x.dtype())) break;
    x = x.producer()->input(0);
  }
  return x;
}

// 1 where two whole numbers are equal, and else 0.
Value ones_where_equal(Builder& b, Value x, Value y) { return b.relu(b.minus(1, b.unary(U::abs, b.minus(x, y)))); }

// A one-hot encoding, as frameworks write it: integers are compared with constants, and the result is cast to floats.
Outcome equal_as_ramp(Builder& b, const Binary& op, const Node& n) {
  Node* cast = n.output().only_user();
  if (op.fn != B::equal || is_quantized(n) || !is_integer(n.input(0).dtype())) return Outcome::no_match();
  if (!cast || !cast->as<Cast>() || !cast->output().is_float()) return Outcome::no_match();
  const int constant = n.input(0).is_constant() ? 0 : 1;
  const auto is_small = [](int64_t each) { return -kWholeInHalf < each && each < kWholeInHalf; };
  if (!n.input(constant).is_constant() || !std::ranges::all_of(n.input(constant).constant().ints(), is_small)) {
    return Outcome::no_match();
  }
  const Value x = b.cast(before_widening(n.input(1 - constant)), DType::float32);
  const Value ones = ones_where_equal(b, x, b.cast(n.input(constant), DType::float32));
  return Outcome::instead_of(*cast, {b.cast(ones, cast->output().dtype())});
}

// Looks up the rows of a short table with a matrix product. The indices must be unsigned, since a negative one would
// count from the end.
Outcome look_up_by_product(Builder& b, const Gather& op, const Node& n) {
  constexpr int64_t kMostRows = 256;
  constexpr int64_t kMostCells = 1 << 24;
  const Value table = n.input(0);
  const Value indices = before_widening(n.input(1));
  if (op.axis != 0 || op.batch_dims != 0 || !table.is_constant() || table.dtype() != DType::float32 ||
      is_signed(indices.dtype()) || table.dim(0).value() > kMostRows) {
    return Outcome::no_match();
  }
  if (!std::ranges::all_of(table.constant().floats(), [](float each) { return std::isfinite(each); })) {
    return refuse("the table is not finite");
  }
  if (indices.type().count().low() > kMostCells / std::max<int64_t>(table.dim(0).value(), 1)) {
    return refuse("the one-hot encoding would have more than {} cells", kMostCells);
  }
  const Value column = b.reshape(b.cast(indices, DType::float32), {1, indices.type().count(), 1});
  const Value one_hot = ones_where_equal(b, column, b.cast(b.iota(table.dim(0)), DType::float32));
  return b.reshape(b.matmul(one_hot, b.reshape(table, {table.dim(0), -1})), n.output().shape());
}

// Bytes are real numbers with a scale of 1.
Outcome cast_by_dequantizing(Builder& b, const Cast& op, const Node& n) {
  const Value x = n.input(0);
  if (!is_integer(x.dtype()) || byte_size(x.dtype()) != 1 || is_quantized(n)) return Outcome::no_match();
  if (!is_float(op.to) && (!is_signed(op.to) || byte_size(op.to) == 1)) return Outcome::no_match();
  return b.cast(b.dequantize(b.add(Reinterpret{Quantization::per_tensor(1, 0)}, x)), op.to);
}

}  // namespace

Rewrites stand_in_rewrites() {
  return {
      for_half(for_floats(rewrite<Unary, exp_by_sigmoids>("exp-by-sigmoids", Fidelity::up_to_rounding))),
      for_floats(rewrite<Binary, divide_by_rsqrt>("divide-by-rsqrt", Fidelity::up_to_rounding)),
      for_floats(rewrite<Binary, compute_constant_operand>("compute-constant-operand", Fidelity::bit_exact)),
      {"minimum-as-maximum", Fidelity::bit_exact, nullptr, minimum_as_maximum},
      for_floats(rewrite<Binary, equal_as_ramp>("equal-as-ramp", Fidelity::bit_exact)),
      for_floats(rewrite<Gather, look_up_by_product>("look-up-by-product", Fidelity::up_to_rounding)),
      for_floats(rewrite<Cast, cast_by_dequantizing>("cast-by-dequantizing", Fidelity::bit_exact)),
  };
}

}  // namespace opfit
