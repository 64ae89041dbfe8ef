#include "formats/common/arrays.h"
#include "formats/common/scatters.h"
#include "formats/tensorflow/import/families.h"

namespace opfit::tensorflow::importing {
namespace {

Value indices_of(Builder& b, const Node& n, size_t index) {
  const std::string policy = n.attributes.text("bad_indices_policy", "");
  require(policy.empty() || policy == "DEFAULT" || policy == "ERROR", "the bad_indices_policy {} is not supported",
          policy);
  const Value indices = n.input(index);
  return indices.dtype() == DType::int64 ? indices : b.cast(indices, DType::int32);
}

Outcome import_gather(Builder& b, const Node& n) {
  const Value indices = indices_of(b, n, 1);
  const int64_t given = n.attributes.integer("batch_dims", 0);
  const int batch_dims = given < 0 ? resolve_axis(given, indices.rank()) : resolve_axis(given, indices.rank() + 1);
  const int axis = n.optional_input(2) ? axis_operand(n, 2, n.input(0).rank()) : 0;
  return b.add(Gather{.axis = axis, .batch_dims = batch_dims}, {n.input(0), indices});
}

Outcome import_gather_nd(Builder& b, const Node& n) { return b.add(GatherND{}, {n.input(0), indices_of(b, n, 1)}); }

Outcome import_scatter_nd(Builder& b, const Node& n) {
  return scatter_into_zeros(b, b.to_dims(n.input(2), true), indices_of(b, n, 0), n.input(1));
}

template <Combine How, bool Negated = false>
Outcome import_tensor_scatter(Builder& b, const Node& n) {
  const Value updates = Negated ? b.unary(UnaryFn::neg, n.input(2)) : n.input(2);
  return b.add(ScatterND{How}, {n.input(0), indices_of(b, n, 1), updates});
}

Outcome import_sparse_to_dense(Builder& b, const Node& n) {
  return sparse_to_dense(b, b.to_dims(n.input(1), true), indices_of(b, n, 0), n.input(2), n.input(3));
}

Outcome import_segment_sum(Builder& b, const Node& n) {
  return sorted_segment_sums(b, n.input(0), indices_of(b, n, 1));
}

template <Combine How>
Outcome import_unsorted_segments(Builder& b, const Node& n) {
  const Dim count = single_size(b, n.input(2));
  return unsorted_segments(b, n.input(0), indices_of(b, n, 1), count, How);
}

Outcome import_one_hot(Builder& b, const Node& n) {
  const Dim depth = single_size(b, n.input(1));
  return b.select(one_hot(b, indices_of(b, n, 0), depth, n.attributes.integer("axis", -1), false), n.input(2),
                  n.input(3));
}

Outcome import_where(Builder& b, const Node& n) {
  return b.transpose(b.add(NonZero{}, b.cast(n.input(0), DType::boolean)), {1, 0});
}

Outcome import_reverse_sequence(Builder& b, const Node& n) {
  return reverse_sequences(b, n.input(0), indices_of(b, n, 1), n.attributes.integer("batch_dim", 0),
                           n.attributes.integer("seq_dim"));
}

// A negative number of diagonals keeps that whole triangle.
Outcome import_matrix_band_part(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value below = b.minus(positions(b, x.dim(-2), 0, 2, DType::int32), positions(b, x.dim(-1), 1, 2, DType::int32));
  const auto is_within = [&](Value distance, Value diagonals) {
    diagonals = b.cast(diagonals, DType::int32);
    return b.less_equal(distance,
                        b.select(b.less(diagonals, 0.0), b.dim(x.dim(-2) + x.dim(-1), DType::int32), diagonals));
  };
  const Value is_kept =
      b.binary(BinaryFn::logical_and, is_within(below, n.input(1)), is_within(b.minus(0.0, below), n.input(2)));
  return b.select(is_kept, x, 0.0);
}

void require_main_diagonal(const Node& n, size_t index) {
  require(!n.optional_input(index) || known_scalar(n.input(index)) == 0.0, "only the main diagonal is supported");
}

Outcome import_matrix_diag(Builder& b, const Node& n) {
  require_main_diagonal(n, 1);
  if (n.inputs.size() > 1 &&
      (known_scalar(n.input(2)) != -1.0 || known_scalar(n.input(3)) != -1.0 || known_scalar(n.input(4)) != 0.0))
    return refuse("num_rows, num_cols and padding_value are supported only at their defaults");
  return diagonal_matrices(b, n.input(0));
}

Outcome import_matrix_set_diag(Builder& b, const Node& n) {
  require_main_diagonal(n, 2);
  return with_diagonal(b, n.input(0), n.input(1));
}

// (rows [batch, N] in ascending order, values [batch, M]) -> how many of its row come before each value
template <BinaryFn ComesBefore>
Outcome import_search_sorted(Builder& b, const Node& n) {
  const Value before = b.binary(ComesBefore, b.unsqueeze(n.input(0), {1}), b.unsqueeze(n.input(1), {2}));
  const Value counts = b.reduce(ReduceFn::sum, b.cast(before, DType::int32), {2}, false);
  return b.cast(counts, type_attribute(n, "out_type", DType::int32));
}

Outcome import_matrix_diag_part(Builder& b, const Node& n) {
  require_main_diagonal(n, 1);
  const Value x = n.input(0);
  const Dim columns = x.dim(-1);
  const Dim length = min(x.dim(-2), columns);
  Shape flat = x.shape();
  flat.pop_back();
  flat.back() = flat.back() * columns;
  return b.gather(b.reshape(x, flat), b.times(b.iota(length, DType::int32), b.dim(columns + 1, DType::int32)), -1);
}

}  // namespace

CheckedConverters indexing_converters() {
  return {
      {"Gather", import_gather, "validate_indices"},
      {"GatherNd", import_gather_nd, "bad_indices_policy"},
      {"GatherV2", import_gather, "batch_dims"},
      {"LowerBound", import_search_sorted<BinaryFn::less>, "out_type"},
      {"MatrixBandPart", import_matrix_band_part},
      {"MatrixDiag", import_matrix_diag},
      {"MatrixDiagPart", import_matrix_diag_part},
      {"MatrixDiagPartV3", import_matrix_diag_part, "align"},
      {"MatrixDiagV3", import_matrix_diag, "align"},
      {"MatrixSetDiag", import_matrix_set_diag},
      {"MatrixSetDiagV3", import_matrix_set_diag, "align"},
      {"OneHot", import_one_hot, "axis"},
      {"ReverseSequence", import_reverse_sequence, "batch_dim seq_dim"},
      {"ScatterNd", import_scatter_nd, "bad_indices_policy"},
      {"SegmentSum", import_segment_sum},
      {"SparseToDense", import_sparse_to_dense, "validate_indices"},
      {"TensorScatterAdd", import_tensor_scatter<Combine::add>, "bad_indices_policy"},
      {"TensorScatterMax", import_tensor_scatter<Combine::max>, "bad_indices_policy"},
      {"TensorScatterMin", import_tensor_scatter<Combine::min>, "bad_indices_policy"},
      {"TensorScatterSub", import_tensor_scatter<Combine::add, true>, "bad_indices_policy"},
      {"TensorScatterUpdate", import_tensor_scatter<Combine::replace>, "bad_indices_policy"},
      {"UnsortedSegmentMax", import_unsorted_segments<Combine::max>},
      {"UnsortedSegmentMin", import_unsorted_segments<Combine::min>},
      {"UnsortedSegmentProd", import_unsorted_segments<Combine::mul>},
      {"UnsortedSegmentSum", import_unsorted_segments<Combine::add>},
      {"UpperBound", import_search_sorted<BinaryFn::less_equal>, "out_type"},
      {"Where", import_where},
  };
}

}  // namespace opfit::tensorflow::importing
