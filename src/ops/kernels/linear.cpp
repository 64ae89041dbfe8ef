#include "ops/linear.h"

#include <algorithm>
#include <cmath>

#include "ops/loops.h"

namespace opfit {
namespace {

using namespace loops;

// y[columns] += x[depth] * w[depth, columns], where the rows of w are `pitch` apart.
template <class T>
void add_product(const T* x, const T* w, int64_t depth, int64_t columns, int64_t pitch, T* __restrict y) {
  for (int64_t k = 0; k < depth; ++k, w += pitch) {
    const T factor = x[k];
    for (int64_t n = 0; n < columns; ++n) y[n] += factor * w[n];
  }
}

Tensor swapped_if(bool swap, const Tensor& x) {
  return swap ? x.transposed(Perm::swapping(x.rank(), x.rank() - 2, x.rank() - 1)) : x;
}

// The strides between an operand's matrices, along each batch axis of the result.
Ints batch_strides(const Tensor& x, size_t batch_rank) {
  Ints strides = x.rank() == 2 ? Ints() : broadcast_strides(x.shape());
  strides.resize(batch_rank);
  return strides;
}

template <class T>
Tensor multiplied(const Tensor& left, const Tensor& right, const Tensor& bias_or_none, const Ints& shape) {
  Tensor result = Tensor::zeros(dtype_of<T>(), shape);
  if (result.count() == 0) return result;
  const int64_t height = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const int64_t depth = left.shape().back();
  const Elements<T> a(left);
  const Elements<T> b(right);
  const Elements<T> bias(bias_or_none ? bias_or_none : Tensor::zeros(dtype_of<T>(), {columns}));
  const Ints batch(shape.begin(), shape.end() - 2);
  Rows rows(batch, {batch_strides(left, batch.size()), batch_strides(right, batch.size())});
  T* y = result.writable<T>().data();
  for (int64_t row = 0; row < rows.count(); ++row, rows.next()) {
    for (int64_t i = 0; i < rows.length(); ++i) {
      const T* x = a.data() + rows.offset(0) + i * rows.step(0);
      const T* w = b.data() + rows.offset(1) + i * rows.step(1);
      for (int64_t m = 0; m < height; ++m, y += columns) {
        add_product(x + m * depth, w, depth, columns, columns, y);
        for (int64_t n = 0; n < columns; ++n) y[n] += bias[n];
      }
    }
  }
  return result;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Advances the state of one sequence by one step.
class CellStep {
 public:
  CellStep(const Recurrent& op, const Tensor& weights, const Tensor& bias)
      : op_(op),
        hidden_(weights.shape()[1]),
        weights_(weights.transposed({1, 0})),
        bias_(bias),
        sums_(bias.count()),
        reset_state_(hidden_) {}

  // `x` is the input's contribution to the gates: the input times its weights, plus their bias.
  void operator()(const double* x, double* h, double* c) {
    if (op_.cell == Cell::gru) return gru(x, h);
    add_up(h, 0, gate_count(op_.cell));
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto gate = [&](int index) { return x[index * hidden_ + i] + sums_[index * hidden_ + i]; };
      if (op_.cell == Cell::rnn) {
        h[i] = std::tanh(gate(0));
      } else {
        c[i] = sigmoid(gate(2)) * c[i] + sigmoid(gate(0)) * std::tanh(gate(3));
        h[i] = sigmoid(gate(1)) * std::tanh(c[i]);
      }
    }
  }

 private:
  void add_up(const double* state, int first_gate, int gates) {
    const int64_t first = first_gate * hidden_;
    std::copy_n(bias_.data() + first, gates * hidden_, sums_.data() + first);
    add_product(state, weights_.data() + first, hidden_, gates * hidden_, std::ssize(sums_), sums_.data() + first);
  }

  void gru(const double* x, double* h) {
    add_up(h, 0, 2);
    const auto reset = [&](int64_t i) { return sigmoid(x[hidden_ + i] + sums_[hidden_ + i]); };
    for (int64_t i = 0; i < hidden_; ++i) reset_state_[i] = op_.linear_before_reset ? h[i] : reset(i) * h[i];
    add_up(reset_state_.data(), 2, 1);
    for (int64_t i = 0; i < hidden_; ++i) {
      const double update = sigmoid(x[i] + sums_[i]);
      const double memory = (op_.linear_before_reset ? reset(i) : 1) * sums_[2 * hidden_ + i];
      h[i] = (1 - update) * std::tanh(x[2 * hidden_ + i] + memory) + update * h[i];
    }
  }

  Recurrent op_;
  int64_t hidden_;
  Elements<double> weights_;
  Elements<double> bias_;
  std::vector<double> sums_;
  std::vector<double> reset_state_;
};

Tensor own_doubles(const Tensor& x) {
  return Tensor::copy_of(DType::float64, x.shape(), x.cast(DType::float64).bytes());
}

}  // namespace

Tensor MatMul::run(const Tensors& in, const Type& out) const {
  const Tensor a = swapped_if(transpose_a, in[0]);
  const Tensor b = swapped_if(transpose_b, in[1]);
  const Tensor bias = in.size() > 2 ? in[2] : Tensor();
  return with_wrapping_type(out.dtype,
                            [&]<class T>(T) { return multiplied<T>(a, b, bias, to_ints(out.shape)).cast(out.dtype); });
}

Tensors Recurrent::run(const Tensors& in, const Types& out) const {
  Tensor y = Tensor::uninitialized(DType::float64, to_ints(out[0].shape));
  const int64_t steps = y.count() == 0 ? 0 : y.shape()[0];
  const int64_t batch = y.shape()[1];
  const int64_t hidden = y.shape()[2];
  const int64_t gates = in[3].count();
  const Elements<double> x(multiplied<double>(in[0], swapped_if(true, in[1]), in[3], {y.shape()[0], batch, gates}));
  Tensor last_h = own_doubles(in[5]);
  Tensor last_c = own_doubles(in.back());
  double* h = last_h.writable<double>().data();
  double* c = last_c.writable<double>().data();
  CellStep step(*this, in[2], in[4]);
  for (int64_t done = 0; done < steps; ++done) {
    const int64_t t = reverse ? steps - 1 - done : done;
    for (int64_t b = 0; b < batch; ++b) step(x.data() + (t * batch + b) * gates, h + b * hidden, c + b * hidden);
    std::copy_n(h, batch * hidden, y.writable<double>().data() + t * batch * hidden);
  }
  Tensors results{y, last_h, last_c};
  results.resize(out.size());
  for (Tensor& result : results) result = result.cast(out[0].dtype);
  return results;
}

}  // namespace opfit
