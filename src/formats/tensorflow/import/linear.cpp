#include <algorithm>

#include "formats/common/einsum.h"
#include "formats/tensorflow/import/families.h"

namespace opfit::tensorflow::importing {
namespace {

Value product_of(Builder& b, Value left, Value right, const MatMul& op) {
  require(left.rank() >= 2 && right.rank() >= 2, "it multiplies {} and {}, which are not matrices", left.type(),
          right.type());
  const int rank = std::max(left.rank(), right.rank());
  return b.add(op, {b.with_rank(left, rank), right.rank() == 2 ? right : b.with_rank(right, rank)});
}

Outcome import_mat_mul(Builder& b, const Node& n) {
  return product_of(b, n.input(0), n.input(1), {n.attributes.flag("transpose_a"), n.attributes.flag("transpose_b")});
}

Outcome import_batch_mat_mul(Builder& b, const Node& n) {
  const DType dtype = type_attribute(n, "Tout", n.input(0).dtype());
  return product_of(b, b.cast(n.input(0), dtype), b.cast(n.input(1), dtype),
                    {n.attributes.flag("adj_x"), n.attributes.flag("adj_y")});
}

Outcome import_einsum(Builder& b, const Node& n) { return einsum(b, n.attributes.text("equation"), n.inputs); }

}  // namespace

// The grad_* attributes only tell XLA that the product is part of a gradient.
CheckedConverters linear_converters() {
  return {
      {"BatchMatMul", import_batch_mat_mul, "adj_x adj_y grad_x grad_y"},
      {"BatchMatMulV2", import_batch_mat_mul, "adj_x adj_y grad_x grad_y"},
      {"BatchMatMulV3", import_batch_mat_mul, "adj_x adj_y grad_x grad_y"},
      {"Einsum", import_einsum, "equation"},
      {"MatMul", import_mat_mul, "transpose_a transpose_b grad_a grad_b"},
  };
}

}  // namespace opfit::tensorflow::importing
