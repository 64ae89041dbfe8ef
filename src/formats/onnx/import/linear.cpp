
#include "formats/common/einsum.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

Value swapped(Builder& b, Value x, bool wanted) { return wanted && x.rank() > 1 ? swap_last_axes(b, x) : x; }

Outcome import_matmul(Builder& b, const Node& n) {
  if (n.attributes.flag("#dynamic") && n.input(0).rank() > 1) return b.add(MatMul{.dynamic = true}, n.inputs);
  return b.matmul(n.input(0), n.input(1));
}

Outcome import_gemm(Builder& b, const Node& n) { return gemm(b, n, n.input(0), n.input(1), given_input(n, 2)); }

Outcome import_fused_gemm(Builder& b, const Node& n) {
  Floats parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta"}) {
    if (!n.attributes.has(name)) break;
    parameters.push_back(static_cast<float>(n.attributes.number(name)));
  }
  require(parameters.size() == 2 || !n.attributes.has("activation_beta"),
          "it has activation_beta but no activation_alpha");
  return activation(b, n.attributes.text("activation"), gemm(b, n, n.input(0), n.input(1), given_input(n, 2)),
                    parameters);
}

Outcome import_fused_matmul(Builder& b, const Node& n) {
  const auto operand = [&](size_t index, std::string_view batch_flag, std::string_view flag) {
    Value x = n.input(index);
    if (n.attributes.flag(batch_flag)) {
      require_least_rank(x, 3);
      x = b.transpose(x, Perm::moving(x.rank(), 0, x.rank() - 2));
    }
    return swapped(b, x, n.attributes.flag(flag));
  };
  const Value left = operand(0, "transBatchA", "transA");
  return scaled(b, b.matmul(left, operand(1, "transBatchB", "transB")), n.attributes.number("alpha", 1));
}

Outcome import_grouped_matmul(Builder& b, const Node& n) {
  const Value groups = n.input(2);
  require_rank(n.input(0), 2);
  const Value rows = b.unsqueeze(n.input(0), {1, 2});
  const Value weights = b.gather(n.input(1), groups, 0);
  const Value y = b.squeeze(b.add(MatMul{.transpose_b = n.attributes.flag("transB")}, {rows, weights}), {2});
  return n.optional_input(3) ? b.plus(y, b.gather(n.input(3), groups, 0)) : y;
}

Outcome import_einsum(Builder& b, const Node& n) { return einsum(b, n.attributes.text("equation"), n.inputs); }

// The determinant of the submatrix with the rows from `row` on and the given columns, by Laplace expansion.
Value minor_of(Builder& b, Value x, int64_t row, const Ints& columns) {
  Value sum;
  for (size_t i = 0; i < columns.size(); ++i) {
    Value term = b.pick(b.pick(x, -2, row), -1, columns[i]);
    Ints others = columns;
    std::erase(others, columns[i]);
    if (!others.empty()) term = b.times(term, minor_of(b, x, row + 1, others));
    sum = sum ? b.binary(i % 2 == 0 ? BinaryFn::add : BinaryFn::sub, sum, term) : term;
  }
  return sum;
}

Outcome import_det(Builder& b, const Node& n) {
  constexpr int64_t kLargest = 4;
  const Value x = n.input(0);
  require_least_rank(x, 2);
  const Dim size = unify(x.dim(-1), x.dim(-2));
  if (size.low() < 1 || size.high() > kLargest)
    return refuse("the matrix has {} rows; 1 to {} are allowed", size, kLargest);
  return minor_of(b, x, 0, axis_range(0, size.value()));
}

}  // namespace

Value gemm(Builder& b, const Node& n, Value left, Value right, Value addend) {
  constexpr int kBatchedSince = 29;
  const MatMul op{n.attributes.flag("transA"), n.attributes.flag("transB")};
  const double alpha = n.attributes.number("alpha", 1);
  const double beta = n.attributes.number("beta", 1);
  if (n.version < kBatchedSince) {
    require_rank(left, 2);
    require_rank(right, 2);
  }
  if (addend) addend = beta == 0 ? Value() : scaled(b, addend, beta);

  const bool are_matrices = left.rank() == 2 && right.rank() == 2;
  if (are_matrices && addend && alpha == 1) {
    const Dim columns = right.dim(op.transpose_b ? 0 : 1);
    if (b.with_rank(addend, 2).shape() == Shape{1, columns})
      return b.add(op, {left, right, b.reshape(addend, {columns})});
  }
  const Value product = are_matrices ? b.add(op, {left, right})
                                     : b.matmul(swapped(b, left, op.transpose_a), swapped(b, right, op.transpose_b));
  return addend ? b.plus(scaled(b, product, alpha), addend) : scaled(b, product, alpha);
}

CheckedConverters linear_ops() {
  return {
      {"Det", import_det},
      {"Einsum", import_einsum, "equation"},
      {"Gemm", import_gemm, "alpha beta broadcast transA transB"},
      {"GroupedMatMul", import_grouped_matmul, "transB"},
      {"MatMul", import_matmul},
      {"com.microsoft:FusedGemm", import_fused_gemm,
       "activation activation_alpha activation_beta alpha beta transA transB"},
      {"com.microsoft:FusedMatMul", import_fused_matmul, "alpha transA transB transBatchA transBatchB"},
  };
}

}  // namespace opfit::onnx::importing
