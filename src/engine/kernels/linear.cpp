#include "ops/linear.h"

#include <algorithm>

#include "engine/simd.h"
#include "engine/tuned.h"
#include "ops/loops.h"

namespace opfit::engine {
namespace {

// The last two sizes of `shape` are those of the matrix.
PackedWeights packed(const void* elements, const Ints& shape, bool transposed) {
  const int64_t height = shape.end()[-2];
  const int64_t width = shape.back();
  return transposed ? PackedWeights(elements, width, height, 1, width)
                    : PackedWeights(elements, height, width, width, 1);
}

PackedWeights packed(const Tensor& matrix, bool transposed) {
  std::optional<PackedWeights> result;
  matrix.stream([&](Bytes bytes) { result = packed(bytes.data(), matrix.shape(), transposed); });
  return *result;
}

Tensor left_side(const Call& call) {
  const Tensor& a = call.in[0];
  return call.op.as<MatMul>()->transpose_a ? a.transposed(Perm::swapping(a.rank(), a.rank() - 2, a.rank() - 1)) : a;
}

void multiply_rows(const Tensor& x, const PackedWeights& weights, const Epilogue& epilogue, Tensor& y,
                   const Call& call) {
  const auto rows = IndirectRows::of_matrix(x.values<float>().data(), x.count() / weights.depth(), weights.depth());
  multiply(rows, weights, epilogue, y.writable<float>().data(), weights.columns(), call.workspace.threads);
}

Tensors multiply_by_matrix(const Call& call, const PackedWeights& weights) {
  Tensor y = call.allocate(call.shape);
  Epilogue epilogue = call.epilogue;
  epilogue.bias = call.floats(2);
  multiply_rows(left_side(call), weights, epilogue, y, call);
  return {y};
}

Tensors multiply_batches(const Call& call) {
  const bool transpose_b = call.op.as<MatMul>()->transpose_b;
  const Tensor& right = call.in[1];
  if (right.rank() == 2) return multiply_by_matrix(call, packed(right, transpose_b));

  const Tensor left = left_side(call);
  Tensor result = call.allocate(call.shape);
  const int64_t height = call.shape.end()[-2];
  const int64_t width = call.shape.back();
  const int64_t depth = left.shape().back();
  const loops::Rows batches({call.shape.begin(), call.shape.end() - 2},
                            {loops::broadcast_strides(left.shape()), loops::broadcast_strides(right.shape())});
  const float* a = left.values<float>().data();
  const float* b = call.floats(1);
  float* y = result.writable<float>().data();
  Epilogue shared = call.epilogue;
  shared.bias = call.floats(2);
  ThreadPool& threads = call.workspace.threads;
  threads.for_each(
      result.count() / (height * width), grain_for(height * width * depth / 8), [&](int64_t first, int64_t end) {
        loops::Rows at = batches;
        for (int64_t batch = first; batch < end; ++batch) {
          at.seek(batch / at.length());
          const auto offset = [&](int operand) { return at.offset(operand) + batch % at.length() * at.step(operand); };
          Epilogue epilogue = shared;
          if (epilogue.residual != nullptr) epilogue.residual += batch * height * width;
          multiply(IndirectRows::of_matrix(a + offset(0), height, depth),
                   packed(b + offset(1), right.shape(), transpose_b), epilogue, y + batch * height * width, width,
                   threads);
        }
      });
  return {result};
}

// The gate arithmetic of a recurrent cell, on vectors as long as the hidden state.
class Gates {
 public:
  explicit Gates(int64_t hidden)
      : hidden_(hidden), sigmoid_(simd().unary(UnaryFn::sigmoid)), tanh_(simd().unary(UnaryFn::tanh)) {}

  // `sums` is the hidden state's contribution to the gates, and is overwritten; `x` is the input's contribution.
  void advance(Cell cell, const float* x, float* sums, float* h, float* c) const {
    const int64_t n = hidden_;
    const int64_t plain = cell == Cell::gru ? 2 * n : gate_count(cell) * n;
    for (int64_t i = 0; i < plain; ++i) sums[i] += x[i];
    if (cell == Cell::rnn) return tanh_({}, sums, h, n);
    float* candidate = sums + (gate_count(cell) - 1) * n;
    sigmoid_({}, sums, sums, candidate - sums);
    if (cell == Cell::gru) {
      for (int64_t i = 0; i < n; ++i) candidate[i] = x[2 * n + i] + sums[n + i] * candidate[i];
      tanh_({}, candidate, candidate, n);
      for (int64_t i = 0; i < n; ++i) h[i] = (1 - sums[i]) * candidate[i] + sums[i] * h[i];
    } else {
      tanh_({}, candidate, candidate, n);
      for (int64_t i = 0; i < n; ++i) c[i] = sums[2 * n + i] * c[i] + sums[i] * candidate[i];
      tanh_({}, c, h, n);
      for (int64_t i = 0; i < n; ++i) h[i] *= sums[n + i];
    }
  }

 private:
  int64_t hidden_;
  Simd::Map sigmoid_, tanh_;
};

Tensors recur(const Call& call, const PackedWeights& input_weights, const PackedWeights& state_weights) {
  const Recurrent& op = *call.op.as<Recurrent>();
  const int64_t steps = call.shape[0];
  const int64_t batch = call.shape[1];
  const int64_t hidden = call.shape[2];
  const int64_t width = input_weights.columns();
  Tensor inputs = call.allocate({steps, batch, width});
  multiply_rows(call.in[0], input_weights, {.bias = call.floats(3)}, inputs, call);

  Tensors results{call.allocate(call.shape)};
  for (size_t i = 5; i < call.in.size(); ++i) {
    results.push_back(Tensor::copy_of(DType::float32, {batch, hidden}, call.in[i].bytes()));
  }
  Tensor sums = call.allocate({batch, width});
  float* h = results[1].writable<float>().data();
  float* c = results.back().writable<float>().data();
  const Gates gates(hidden);
  for (int64_t done = 0; done < steps; ++done) {
    const int64_t t = op.reverse ? steps - 1 - done : done;
    multiply_rows(results[1], state_weights, {.bias = call.floats(4)}, sums, call);
    for (int64_t b = 0; b < batch; ++b) {
      gates.advance(op.cell, inputs.values<float>().data() + (t * batch + b) * width,
                    sums.writable<float>().data() + b * width, h + b * hidden, c + b * hidden);
    }
    std::copy_n(h, batch * hidden, results[0].writable<float>().data() + t * batch * hidden);
  }
  return results;
}

}  // namespace

Kernel linear_kernel(const Node& node, const Tensors& constants) {
  if (const MatMul* op = node.as<MatMul>()) {
    if (!constants[1] || constants[1].rank() != 2) return multiply_batches;
    return [weights = packed(constants[1], op->transpose_b)](const Call& call) {
      return multiply_by_matrix(call, weights);
    };
  }
  // A GRU without linear_before_reset needs two products for each step, so it is left to the reference kernel.
  const Recurrent* op = node.as<Recurrent>();
  if (op == nullptr || !constants[1] || !constants[2] || (op->cell == Cell::gru && !op->linear_before_reset)) return {};
  return
      [w = packed(constants[1], true), r = packed(constants[2], true)](const Call& call) { return recur(call, w, r); };
}

}  // namespace opfit::engine
