#include "formats/common/arrays.h"
#include "formats/common/scatters.h"
#include "formats/tflite/blockwise.h"
#include "formats/tflite/import/operands.h"
#include "ops/block_quantized.h"

namespace opfit::tflite::importing {
namespace {

Value indices_of(Builder& b, const Node& n, size_t index) {
  const Value indices = reinterpreted(b, n.input(index), {});
  return indices.dtype() == DType::int64 ? indices : b.cast(indices, DType::int32);
}

Outcome import_gather(Builder& b, const Node& n) {
  const Value indices = indices_of(b, n, 1);
  const int64_t batch_dims = n.attributes.integer("batch_dims");
  const Gather op{.axis = resolve_axis(n.attributes.integer("axis"), n.input(0).rank()),
                  .batch_dims = static_cast<int>(batch_dims < 0 ? batch_dims + indices.rank() : batch_dims)};
  return b.add(op, {n.input(0), indices});
}

Outcome import_gather_nd(Builder& b, const Node& n) { return b.add(GatherND{}, {n.input(0), indices_of(b, n, 1)}); }

// A quantized table is dequantized after the lookup, so that only the rows that are used are touched.
Outcome import_embedding_lookup(Builder& b, const Node& n) {
  const Value indices = indices_of(b, n, 0);
  if (has_four_bit_weights(n)) return b.cast(b.add(BlockGather{four_bit_weights_of(n)}, indices), n.output().dtype());
  if (!n.output().is_float() || !n.input(1).is_quantized()) return b.gather(n.input(1), indices, 0);
  const Value table = hybrid_weights(b, n.input(1));
  const Quantization& quantization = table.quantization();
  if (quantization.axis > 0) return refuse("its table has scales along axis {}, not 0", quantization.axis);
  const Value rows = b.cast(b.gather(reinterpreted(b, table, {}), indices, 0), DType::float32);
  if (!quantization.is_per_axis()) return b.times(rows, quantization.scale());
  const Value scales = b.gather(b.constant(Tensor::of_floats(quantization.scales)), indices, 0);
  return b.times(rows, b.along_axis(scales, 0, rows.rank()));
}

Outcome import_scatter_nd(Builder& b, const Node& n) {
  const Shape shape = b.to_dims(n.input(2), true);
  return scatter_into_zeros(b, shape, indices_of(b, n, 0), reinterpreted(b, n.input(1), {}));
}

Outcome import_sparse_to_dense(Builder& b, const Node& n) {
  const Shape shape = b.to_dims(n.input(1), true);
  return sparse_to_dense(b, shape, indices_of(b, n, 0), stored_input(b, n, 2), stored_input(b, n, 3));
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
  const Value is_hot = one_hot(b, indices_of(b, n, 0), depth, n.attributes.integer("axis"), false);
  return b.select(is_hot, b.reshape(stored_input(b, n, 2), {}), b.reshape(stored_input(b, n, 3), {}));
}

Outcome import_where(Builder& b, const Node& n) {
  return b.transpose(b.add(NonZero{}, b.cast(reinterpreted(b, n.input(0), {}), DType::boolean)), {1, 0});
}

Outcome import_matrix_diag(Builder& b, const Node& n) { return diagonal_matrices(b, reinterpreted(b, n.input(0), {})); }

Outcome import_matrix_set_diag(Builder& b, const Node& n) {
  return with_diagonal(b, stored_input(b, n, 0), stored_input(b, n, 1));
}

Outcome import_reverse_sequence(Builder& b, const Node& n) {
  return reverse_sequences(b, n.input(0), indices_of(b, n, 1), n.attributes.integer("batch_dim"),
                           n.attributes.integer("seq_dim"));
}

// The start indices are clamped so that the update lies inside the tensor.
Outcome import_dynamic_update_slice(Builder& b, const Node& n) {
  Value part = stored_input(b, n, 1);
  const Value starts = indices_of(b, n, 2);
  const Value x = stored_input(b, n, 0);
  Value is_inside = b.scalar(1, DType::boolean);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim size = part.dim(axis);
    if (size == x.dim(axis)) continue;
    const Value start = b.minimum(b.maximum(b.pick(starts, 0, axis), 0.0), b.dim(x.dim(axis) - size, starts.dtype()));
    const Value wanted = b.minus(b.iota(x.dim(axis), starts.dtype()), start);
    const Value nearest = b.minimum(b.maximum(wanted, 0.0), b.dim(size - 1, starts.dtype()));
    if (size != 1) part = b.gather(part, nearest, axis);
    is_inside = b.binary(BinaryFn::logical_and, is_inside, b.along_axis(b.equal(wanted, nearest), axis, x.rank()));
  }
  return b.select(is_inside, part, x);
}

}  // namespace

OpConverters indexing_converters() {
  return {
      {"DYNAMIC_UPDATE_SLICE", import_dynamic_update_slice, kStays},
      {"EMBEDDING_LOOKUP", import_embedding_lookup, kStays},
      {"GATHER", import_gather},
      {"GATHER_ND", import_gather_nd},
      {"MATRIX_DIAG", import_matrix_diag, kStays},
      {"MATRIX_SET_DIAG", import_matrix_set_diag, kStays},
      {"ONE_HOT", import_one_hot, kStays},
      {"REVERSE_SEQUENCE", import_reverse_sequence, kStays},
      {"SCATTER_ND", import_scatter_nd, kStays},
      {"SEGMENT_SUM", import_segment_sum, kStays},
      {"SPARSE_TO_DENSE", import_sparse_to_dense, kStays},
      {"UNSORTED_SEGMENT_MAX", import_unsorted_segments<Combine::max>, kStays},
      {"UNSORTED_SEGMENT_MIN", import_unsorted_segments<Combine::min>, kStays},
      {"UNSORTED_SEGMENT_PROD", import_unsorted_segments<Combine::mul>, kStays},
      {"UNSORTED_SEGMENT_SUM", import_unsorted_segments<Combine::add>, kStays},
      {"WHERE", import_where},
  };
}

}  // namespace opfit::tflite::importing
