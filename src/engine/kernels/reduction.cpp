#include "ops/reduction.h"

#include <algorithm>

#include "engine/simd.h"
#include "engine/tuned.h"
#include "ops/loops.h"

namespace opfit::engine {
namespace {

using loops::count_between;

// Applies `map` to each row that spans `axes`.
Tensors row_by_row(const Call& call, const Ints& axes, const std::function<void(const float*, float*, int64_t)>& map) {
  const int rank = call.in[0].rank();
  const Perm perm = loops::moving_last(axes, rank);
  const Tensor input = perm.is_identity() ? call.in[0] : call.in[0].transposed(perm);
  Tensor result = call.allocate(input.shape());
  const int64_t length = count_between(input.shape(), rank - std::ssize(axes), rank);
  const float* x = input.values<float>().data();
  float* y = result.writable<float>().data();
  call.workspace.threads.for_each(result.count() / length, grain_for(length), [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) map(x + row * length, y + row * length, length);
  });
  return {perm.is_identity() ? result : result.transposed(perm.inverse())};
}

// Adds up the rows of x[rows, width]. Pairwise summation keeps the rounding error of many rows small.
void sum_columns(const float* x, int64_t rows, int64_t width, float* y, Simd::Zip add) {
  constexpr int64_t kRowsAtOnce = 128;
  if (rows > kRowsAtOnce) {
    std::vector<float> rest(width);
    sum_columns(x, rows / 2, width, y, add);
    sum_columns(x + rows / 2 * width, rows - rows / 2, width, rest.data(), add);
    return add({y, 1}, {rest.data(), 1}, y, width);
  }
  std::copy_n(x, width, y);
  for (int64_t row = 1; row < rows; ++row) add({y, 1}, {x + row * width, 1}, y, width);
}

// A sum or mean over adjacent axes.
Tensors summed(const Call& call) {
  const Reduce& op = *call.op.as<Reduce>();
  const Ints& shape = call.in[0].shape();
  const int64_t size = count_between(shape, op.axes.front(), op.axes.back() + 1);
  const int64_t inner = count_between(shape, op.axes.back() + 1, std::ssize(shape));
  const float divisor = op.fn == ReduceFn::mean ? static_cast<float>(size) : 1;
  Tensor result = call.allocate(call.shape);
  const float* x = call.floats(0);
  float* y = result.writable<float>().data();
  const Simd& vectors = simd();
  call.workspace.threads.for_each(result.count() / inner, grain_for(size * inner), [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block) {
      if (inner == 1) {
        y[block] = vectors.sum(x + block * size, size);
      } else {
        sum_columns(x + block * size * inner, size, inner, y + block * inner, vectors.binary(BinaryFn::add));
      }
    }
    for (int64_t i = first * inner; i < end * inner; ++i) y[i] /= divisor;
  });
  return {result};
}

}  // namespace

Kernel reduction_kernel(const Node& node, const Tensors&) {
  if (const Softmax* op = node.as<Softmax>(); op != nullptr && !op->log && op->beta == 1) {
    return [axis = op->axis](const Call& call) { return row_by_row(call, {axis}, simd().softmax); };
  }
  if (const Normalize* op = node.as<Normalize>(); op != nullptr && op->norm == Norm::standard) {
    return [op = *op, standardize = simd().standardize](const Call& call) {
      return row_by_row(call, op.axes,
                        [&](const float* x, float* y, int64_t count) { standardize(x, y, count, op.epsilon); });
    };
  }
  const Reduce* op = node.as<Reduce>();
  if (op == nullptr || (op->fn != ReduceFn::sum && op->fn != ReduceFn::mean)) return {};
  return op->axes.back() - op->axes.front() < std::ssize(op->axes) ? summed : Kernel();
}

}  // namespace opfit::engine
