#include "ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/loops.h"
#include "support/error.h"

// Functions of floats are computed in double, so that constants fold to the same float32 with every math library.
namespace opfit {
namespace {

using namespace loops;

double sigmoid_of(double x) { return 1 / (1 + std::exp(-x)); }
double softplus_of(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double gelu_tanh_of(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double apply(const Unary& op, double x) {
  switch (op.fn) {
      // clang-format off
    case UnaryFn::abs: return std::abs(x);
    case UnaryFn::neg: return -x;
    case UnaryFn::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case UnaryFn::floor: return std::floor(x);
    case UnaryFn::ceil: return std::ceil(x);
    case UnaryFn::round: return std::nearbyint(x);
    case UnaryFn::sqrt: return std::sqrt(x);
    case UnaryFn::rsqrt: return 1 / std::sqrt(x);
    case UnaryFn::exp: return std::exp(x);
    case UnaryFn::log: return std::log(x);
    case UnaryFn::sin: return std::sin(x);
    case UnaryFn::cos: return std::cos(x);
    case UnaryFn::tan: return std::tan(x);
    case UnaryFn::asin: return std::asin(x);
    case UnaryFn::acos: return std::acos(x);
    case UnaryFn::atan: return std::atan(x);
    case UnaryFn::sinh: return std::sinh(x);
    case UnaryFn::cosh: return std::cosh(x);
    case UnaryFn::tanh: return std::tanh(x);
    case UnaryFn::asinh: return std::asinh(x);
    case UnaryFn::acosh: return std::acosh(x);
    case UnaryFn::atanh: return std::atanh(x);
    case UnaryFn::erf: return std::erf(x);
    case UnaryFn::sigmoid: return sigmoid_of(x);
    case UnaryFn::silu: return x * sigmoid_of(x);
    case UnaryFn::softplus: return softplus_of(x);
    case UnaryFn::mish: return x * std::tanh(softplus_of(x));
    case UnaryFn::gelu: return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case UnaryFn::gelu_tanh: return gelu_tanh_of(x);
    case UnaryFn::hard_swish: return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case UnaryFn::hard_sigmoid: return std::clamp(op.alpha * x + op.beta, 0.0, 1.0);
    case UnaryFn::elu: return x < 0 ? op.alpha * std::expm1(x) : x;
    case UnaryFn::leaky_relu: return x < 0 ? op.alpha * x : x;
    case UnaryFn::is_nan: return std::isnan(x) ? 1 : 0;
    default: return x;
      // clang-format on
  }
}

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <class T>
T negated(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <std::integral T>
T apply(const Unary& op, T x) {
  switch (op.fn) {
      // clang-format off
    case UnaryFn::abs: return is_negative(x) ? negated(x) : x;
    case UnaryFn::neg: return negated(x);
    case UnaryFn::sign: return is_negative(x) ? -1 : x != 0;
    case UnaryFn::logical_not: return x == 0;
    case UnaryFn::bit_not: return ~x;
    default: return x;
      // clang-format on
  }
}

template <class T, class Function>
Tensor mapped(const Tensor& input, const Function& function) {
  const Elements<T> x(input);
  Tensor result = Tensor::uninitialized(dtype_of<T>(), input.shape());
  const T* from = x.data();
  for (T& y : result.writable<T>()) y = static_cast<T>(function(*from++));
  return result;
}

template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "an integer is divided by zero");
    if (is_negative(b) && negated(b) == 1) return negated(a);  // dividing the lowest integer by -1 would trap
  }
  return a / b;
}

template <class T>
T trunc_mod(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return sum_of(a, negated(product_of(quotient(a, b), b)));
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T floor_mod(T a, T b) {
  const T rest = trunc_mod(a, b);
  return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <class T>
T floor_div(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return quotient(a, b) - (trunc_mod(a, b) != floor_mod(a, b) ? 1 : 0);
  } else {
    return std::floor(a / b);
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (is_negative(exponent)) base = quotient(T{1}, base);
    T result = 1;
    for (auto bits = static_cast<uint64_t>(is_negative(exponent) ? negated(exponent) : exponent); bits != 0;
         bits /= 2) {
      if (bits % 2 != 0) result = product_of(result, base);
      base = product_of(base, base);
    }
    return result;
  } else {
    return static_cast<T>(std::pow(double{base}, double{exponent}));
  }
}

template <class T>
T difference_of(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
using Pairwise = T (*)(T, T);

template <std::integral T>
Pairwise<T> function_on_bits(BinaryFn fn) {
  switch (fn) {
    case BinaryFn::logical_and:
    case BinaryFn::bit_and:
      return [](T a, T b) -> T { return a & b; };
    case BinaryFn::logical_or:
    case BinaryFn::bit_or:
      return [](T a, T b) -> T { return a | b; };
    case BinaryFn::shift_left:
      return [](T a, T b) -> T { return static_cast<uint64_t>(b) < 64 ? a << b : 0; };
    case BinaryFn::shift_right:
      return [](T a, T b) -> T { return static_cast<uint64_t>(b) < 64 ? a >> b : a >> 63 >> 1; };
    default:
      return [](T a, T b) -> T { return a ^ b; };
  }
}

template <class T>
Pairwise<T> function_for(BinaryFn fn) {
  switch (fn) {
      // clang-format off
    case BinaryFn::add: return sum_of<T>;
    case BinaryFn::sub: return difference_of<T>;
    case BinaryFn::mul: return product_of<T>;
    case BinaryFn::div: return quotient<T>;
    case BinaryFn::floor_div: return floor_div<T>;
    case BinaryFn::floor_mod: return floor_mod<T>;
    case BinaryFn::trunc_mod: return trunc_mod<T>;
    case BinaryFn::pow: return power<T>;
    case BinaryFn::min: return smaller_of<T>;
    case BinaryFn::max: return larger_of<T>;
    case BinaryFn::squared_difference: return [](T a, T b) { return product_of(difference_of(a, b), difference_of(a, b)); };
    case BinaryFn::prelu: return [](T a, T b) { return is_negative(a) ? product_of(a, b) : a; };
    case BinaryFn::equal: return [](T a, T b) -> T { return a == b; };
    case BinaryFn::not_equal: return [](T a, T b) -> T { return a != b; };
    case BinaryFn::less: return [](T a, T b) -> T { return a < b; };
    case BinaryFn::less_equal: return [](T a, T b) -> T { return a <= b; };
    default: break;
      // clang-format on
  }
  if constexpr (std::is_integral_v<T>) {
    return function_on_bits<T>(fn);
  } else {
    return [](T a, T b) { return static_cast<T>(std::atan2(double{a}, double{b})); };
  }
}

template <class T, class Function>
Tensor zipped(const Tensors& in, const Ints& shape, const Function& function) {
  const Elements<T> left(in[0]);
  const Elements<T> right(in[1]);
  Tensor result = Tensor::uninitialized(dtype_of<T>(), shape);
  T* y = result.writable<T>().data();
  Rows rows = Rows::broadcasting(shape, in);
  const int64_t length = rows.length();
  const int64_t a_step = rows.step(0);
  const int64_t b_step = rows.step(1);
  for (int64_t row = 0; row < rows.count(); ++row, rows.next(), y += length) {
    const T* a = left.data() + rows.offset(0);
    const T* b = right.data() + rows.offset(1);
    for (int64_t i = 0; i < length; ++i) y[i] = function(a[i * a_step], b[i * b_step]);
  }
  return result;
}

}  // namespace

Tensor Unary::run(const Tensors& in, const Type& out) const {
  if (fn == UnaryFn::identity) return in[0];
  return with_number_type(in[0].dtype(), [&]<class T>(T) {
    return mapped<T>(in[0], [&](T x) { return opfit::apply(*this, x); }).cast(out.dtype);
  });
}

Tensor Clip::run(const Tensors& in, const Type& out) const {
  return with_number_type(out.dtype, [&]<class T>(T) {
    // Casting to the tensor's dtype saturates a bound that lies outside that dtype's range.
    const auto bound = [&](double value) {
      return Elements<T>(Tensor::scalar(DType::float64, value).cast(out.dtype))[0];
    };
    const T least = bound(is_float(out.dtype) ? low : std::ceil(low));
    const T most = bound(is_float(out.dtype) ? high : std::floor(high));
    return mapped<T>(in[0], [=](T x) { return std::min(std::max(x, least), most); }).cast(out.dtype);
  });
}

Tensor Binary::run(const Tensors& in, const Type& out) const {
  const Ints shape = to_ints(out.shape);
  if (in[0].dtype() == DType::float32) {  // the most common ones are worth inlining
    if (fn == BinaryFn::add) return zipped<float>(in, shape, std::plus<>());
    if (fn == BinaryFn::mul) return zipped<float>(in, shape, std::multiplies<>());
  }
  return with_number_type(in[0].dtype(),
                          [&]<class T>(T) { return zipped<T>(in, shape, function_for<T>(fn)).cast(out.dtype); });
}

Tensor Select::run(const Tensors& in, const Type& out) const {
  return with_number_type(out.dtype, [&]<class T>(T) {
    const uint8_t* condition = in[0].values<uint8_t>().data();
    const Elements<T> if_true(in[1]);
    const Elements<T> if_false(in[2]);
    Tensor result = Tensor::uninitialized(dtype_of<T>(), to_ints(out.shape));
    T* y = result.writable<T>().data();
    Rows rows = Rows::broadcasting(result.shape(), in);
    for (int64_t row = 0; row < rows.count(); ++row, rows.next()) {
      for (int64_t i = 0; i < rows.length(); ++i) {
        const auto at = [&](int operand) { return rows.offset(operand) + i * rows.step(operand); };
        *y++ = condition[at(0)] != 0 ? if_true[at(1)] : if_false[at(2)];
      }
    }
    return result.cast(out.dtype);
  });
}

Tensor Cast::run(const Tensors& in, const Type&) const { return in[0].cast(to); }

}  // namespace opfit
