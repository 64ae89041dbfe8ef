#include "ops/reduction.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/loops.h"

namespace opfit {
namespace {

using namespace loops;

// Floats are summed as doubles.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

// Calls `kernel` with each row of x that spans `axes`, and with the matching row of the result.
template <class In, class Out, class Kernel>
Tensor row_by_row(const Tensor& input, const Ints& axes, const Type& out, const Kernel& kernel) {
  const Perm perm = moving_last(axes, input.rank());
  Tensor result = Tensor::uninitialized(dtype_of<Out>(), perm.apply(to_ints(out.shape)));
  if (result.count() > 0) {
    const Elements<In> x(input.transposed(perm));
    Out* y = result.writable<Out>().data();
    const int64_t rows = count_between(result.shape(), 0, input.rank() - std::ssize(axes));
    const int64_t length = input.count() / rows;
    const int64_t out_length = result.count() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      kernel(std::span<const In>(x.data() + row * length, length), y + row * out_length);
    }
  }
  return result.transposed(perm.inverse()).cast(out.dtype);
}

template <class T>
T reduced(ReduceFn fn, std::span<const T> row, T least, T most) {
  const auto fold = [&](Total<T> total, auto combine) {
    for (const T x : row) total = combine(total, static_cast<Total<T>>(x));
    return total;
  };
  using Sum = Total<T>;
  if (fn == ReduceFn::prod) return static_cast<T>(fold(1, [](Sum a, Sum b) { return product_of(a, b); }));
  if (fn == ReduceFn::min || fn == ReduceFn::all) {
    return static_cast<T>(fold(most, [](Sum a, Sum b) { return smaller_of(a, b); }));
  }
  if (fn == ReduceFn::max || fn == ReduceFn::any) {
    return static_cast<T>(fold(least, [](Sum a, Sum b) { return larger_of(a, b); }));
  }
  const Sum sum = fold(0, [](Sum a, Sum b) { return sum_of(a, b); });
  return static_cast<T>(fn == ReduceFn::sum || row.empty() ? sum : sum / static_cast<Sum>(row.size()));
}

}  // namespace

Tensor Reduce::run(const Tensors& in, const Type& out) const {
  return with_number_type(out.dtype, [&]<class T>(T) {
    const auto limit = [&](double sign) {
      const double infinity = sign * std::numeric_limits<double>::infinity();
      return Elements<T>(Tensor::scalar(DType::float64, infinity).cast(out.dtype))[0];
    };
    const T least = out.dtype == DType::boolean ? 0 : limit(-1);
    const T most = limit(1);
    return row_by_row<T, T>(in[0], axes, out, [&](std::span<const T> x, T* y) { *y = reduced(fn, x, least, most); });
  });
}

Tensor ArgReduce::run(const Tensors& in, const Type& out) const {
  return with_number_type(in[0].dtype(), [&]<class T>(T) {
    return row_by_row<T, int64_t>(in[0], {axis}, out, [&](std::span<const T> x, int64_t* y) {
      int64_t best = 0;
      for (int64_t i = 1; i < std::ssize(x); ++i) {
        if (largest ? x[i] > x[best] : x[i] < x[best]) best = i;
      }
      *y = best;
    });
  });
}

Tensor CumSum::run(const Tensors& in, const Type& out) const {
  return with_wrapping_type(out.dtype, [&]<class T>(T) {
    return row_by_row<T, T>(in[0], {axis}, out, [&](std::span<const T> x, T* y) {
      T sum = 0;
      for (size_t done = 0; done < x.size(); ++done) {
        const size_t i = reverse ? x.size() - 1 - done : done;
        y[i] = exclusive ? sum : sum + x[i];
        sum += x[i];
      }
    });
  });
}

Tensor Softmax::run(const Tensors& in, const Type& out) const {
  return row_by_row<double, double>(in[0], {axis}, out, [&](std::span<const double> x, double* y) {
    double top = beta * x[0];
    for (const double value : x) top = std::max(top, beta * value);
    double sum = 0;
    for (size_t i = 0; i < x.size(); ++i) sum += y[i] = std::exp(beta * x[i] - top);
    // The largest term is 1, and would round small terms away. So those are summed apart, for log1p.
    const double* largest = std::max_element(y, y + x.size());
    double others = 0;
    for (size_t i = 0; i < x.size(); ++i) others += y + i == largest ? 0 : y[i];
    const double log_sum = std::isnan(sum) ? sum : std::log1p(others);
    for (size_t i = 0; i < x.size(); ++i) y[i] = log ? beta * x[i] - top - log_sum : y[i] / sum;
  });
}

Tensor Normalize::run(const Tensors& in, const Type& out) const {
  return row_by_row<double, double>(in[0], axes, out, [&](std::span<const double> x, double* y) {
    const double mean = norm == Norm::standard ? reduced(ReduceFn::mean, x, 0.0, 0.0) : 0;
    double squares = 0;
    for (const double value : x) squares += (value - mean) * (value - mean);
    const double spread = std::sqrt(norm == Norm::standard ? squares / static_cast<double>(x.size()) + epsilon
                                                           : std::max<double>(squares, epsilon));
    for (const double value : x) *y++ = (value - mean) / spread;
  });
}

}  // namespace opfit
