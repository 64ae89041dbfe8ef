#include "legalize/rewrites/parts.h"
#include "support/lists.h"

namespace opfit {
namespace {

// Resolves negative indices by adding `sizes` to them.
Value unwrapped(Builder& b, Value indices, Value sizes) {
  if (indices.made_by<Iota>() || indices.made_by<ArgReduce>()) return indices;
  return b.select(b.less(indices, 0.0), b.plus(indices, sizes), indices);
}

template <class Indexing>
Outcome resolve_negative_indices(Builder& b, const Indexing& op, const Node& n) {
  if (!op.wraps) return Outcome::no_match();
  Values inputs = n.inputs;
  const Shape& shape = inputs[0].shape();
  const DType dtype = inputs[1].dtype();
  if constexpr (requires { op.axis; }) {
    inputs[1] = unwrapped(b, inputs[1], b.dim(shape[op.axis], dtype));
  } else {
    auto first = shape.begin();
    if constexpr (requires { op.batch_dims; }) first += op.batch_dims;
    inputs[1] = unwrapped(b, inputs[1], b.dims({first, first + inputs[1].dim(-1).value()}, dtype));
  }
  Indexing plain = op;
  plain.wraps = false;
  return b.add(plain, inputs, n.result_encoding());
}

// The flat index in `data` of each element that `indices` selects along `axis`.
Value element_places(Builder& b, Value data, Value indices, int axis) {
  Value places;
  Dim stride = 1;
  for (int i = data.rank(); i-- > 0; stride = stride * data.dim(i)) {
    if (i != axis && indices.dim(i) == 1) continue;
    const Value cells = i == axis ? indices : b.along_axis(b.iota(indices.dim(i), indices.dtype()), i, data.rank());
    const Value part = stride == 1 ? cells : b.times(cells, b.dim(stride, indices.dtype()));
    places = places ? b.plus(places, part) : part;
  }
  return b.reshape(places, {indices.type().count()});
}

// `data` as rows, one for each combination of its first `axes` axes.
Value rows_of(Builder& b, Value data, int64_t axes) {
  const Shape& shape = data.shape();
  return b.reshape(data,
                   {product({shape.begin(), shape.begin() + axes}), product({shape.begin() + axes, shape.end()})});
}

// The row of rows_of() that each set of coordinates names: [batches, sets].
Value coordinate_rows(Builder& b, Value data, Value indices, int batch_dims) {
  const DType dtype = indices.dtype();
  const int64_t depth = indices.dim(-1).value();
  const Shape& shape = indices.shape();
  const Dim batches = product({shape.begin(), shape.begin() + batch_dims});
  const Value sets = b.reshape(indices, {batches, product({shape.begin() + batch_dims, shape.end() - 1}), depth});
  Value rows = batch_dims > 0 ? b.unsqueeze(b.iota(batches, dtype), {1}) : Value();
  for (int64_t i = 0; i < depth; ++i) {
    const Value coordinate = b.pick(sets, 2, i);
    rows = rows ? b.plus(b.times(rows, b.dim(data.shape()[batch_dims + i], dtype)), coordinate) : coordinate;
  }
  return rows;
}

Outcome gather_elements_as_gather(Builder& b, const GatherElements& op, const Node& n) {
  if (op.wraps) return Outcome::no_match();
  const Value places = element_places(b, n.input(0), n.input(1), op.axis);
  return b.reshape(b.gather(b.reshape(n.input(0), {n.input(0).type().count()}), places, 0), n.output().shape());
}

Outcome gather_nd_as_gather(Builder& b, const GatherND& op, const Node& n) {
  if (op.wraps) return Outcome::no_match();
  const Value rows = rows_of(b, n.input(0), op.batch_dims + n.input(1).dim(-1).value());
  return b.reshape(b.gather(rows, coordinate_rows(b, n.input(0), n.input(1), op.batch_dims), 0), n.output().shape());
}

Outcome batched_gather_as_gather(Builder& b, const Gather& op, const Node& n) {
  if (op.wraps || op.batch_dims == 0) return Outcome::no_match();
  const Value data = n.input(0);
  const Value indices = rows_of(b, n.input(1), op.batch_dims);
  const Dim between = product({data.shape().begin() + op.batch_dims, data.shape().begin() + op.axis});
  const Value starts =
      b.times(b.iota(indices.dim(0) * between, indices.dtype()), b.dim(data.dim(op.axis), indices.dtype()));
  const Value rows = b.plus(b.reshape(starts, {indices.dim(0), between, 1}), b.unsqueeze(indices, {1}));
  return b.reshape(b.gather(rows_of(b, data, op.axis + 1), rows, 0), n.output().shape());
}

Outcome gather_at_low_rank(Builder& b, const Gather& op, const Node& n) {
  if (op.batch_dims != 0 || (n.input(0).rank() <= 3 && n.input(1).rank() == 1)) return Outcome::no_match();
  const Value list = b.reshape(n.input(1), {n.input(1).type().count()});
  const Value gathered = b.add(Gather{.axis = 1, .wraps = op.wraps}, {around_axis(b, n.input(0), op.axis), list});
  return b.reshape(gathered, n.output().shape());
}

Outcome scatter_elements_as_scatter_nd(Builder& b, const ScatterElements& op, const Node& n) {
  if (op.wraps) return Outcome::no_match();
  const Value data = n.input(0);
  const Value places = element_places(b, data, n.input(1), op.axis);
  const Values flat{b.reshape(data, {data.type().count()}), b.unsqueeze(places, {1}),
                    b.reshape(n.input(2), places.shape())};
  return b.reshape(b.add(ScatterND{op.combine}, flat, n.result_encoding()), data.shape());
}

// A ScatterND as `updates` [count, width] going to rows `targets` [count] of `rows`.
struct RowScatter {
  RowScatter(Builder& b, const Node& n)
      : rows(rows_of(b, n.input(0), n.input(1).dim(-1).value())),
        targets(b.squeeze(coordinate_rows(b, n.input(0), n.input(1), 0), {0})),
        updates(b.reshape(n.input(2), {targets.dim(0), rows.dim(1)})) {}

  Value rows, targets, updates;
};

Outcome scatter_into_rows(Builder& b, const ScatterND& op, const Node& n) {
  const bool has_high_rank = std::ranges::any_of(n.inputs, [](Value x) { return x.rank() > kPlainRank; });
  const bool names_rows = n.input(1).rank() == 2 && n.input(1).dim(1) == 1;
  if (op.wraps || (!has_high_rank && (op.combine == Combine::replace || names_rows))) return Outcome::no_match();
  const RowScatter s(b, n);
  const Value rows = b.add(op, {s.rows, b.unsqueeze(s.targets, {1}), s.updates}, n.result_encoding());
  return b.reshape(rows, n.output().shape());
}

// With constant indices, the source of each row of the result is known, so it is gathered from the data and updates.
Outcome constant_scatter_as_gather(Builder& b, const ScatterND& op, const Node& n) {
  if (op.wraps || op.combine != Combine::replace || !n.input(1).is_constant() || !n.input(0).type().is_static()) {
    return Outcome::no_match();
  }
  const RowScatter s(b, n);
  const int64_t count = s.rows.dim(0).value();
  constexpr int64_t kMostRows = 1 << 22;
  if (count > kMostRows) return Outcome::no_match();
  Ints origins = axis_range(0, count);
  int64_t next = count;
  for (const int64_t target : s.targets.constant().ints())
    checked_at(origins, target, "the rows that it scatters into") = next++;
  const Value all =
      b.concat({b.convert(s.rows, n.output().encoding()), b.convert(s.updates, n.output().encoding())}, 0);
  return b.reshape(b.gather(all, b.ints(origins, DType::int32), 0), n.output().shape());
}

// A replacing scatter from adding ones. Scattering the updates into zeros places them, and scattering ones marks the
// rows that were written. A repeated index, for which formats promise no order, gets the mean of its updates.
Outcome scatter_by_adding(Builder& b, const ScatterND& op, const Node& n) {
  const DType dtype = n.output().dtype();
  if (op.wraps || op.combine != Combine::replace || is_quantized(n) || dtype == DType::boolean ||
      byte_size(dtype) < 4) {
    return Outcome::no_match();
  }
  const RowScatter s(b, n);
  const auto added = [&](Value updates) {
    const Value zeros = b.full({s.rows.dim(0), updates.dim(1)}, 0, dtype);
    return b.add(ScatterND{Combine::add}, {zeros, b.unsqueeze(s.targets, {1}), updates});
  };
  const Value hits = added(b.full({s.targets.dim(0), 1}, 1, dtype));
  const Value written = b.divide(added(s.updates), b.maximum(hits, 1));
  return b.reshape(b.select(b.less(0.0, hits), written, s.rows), n.output().shape());
}

// Compares every row's number with every index. Each row is then reduced with the updates that match it, and with a
// neutral value in place of the others.
Outcome scatter_by_comparing(Builder& b, const ScatterND& op, const Node& n) {
  constexpr int64_t kMostPairs = 1 << 22;
  if (op.wraps || op.combine == Combine::replace || is_quantized(n)) return Outcome::no_match();
  const RowScatter s(b, n);
  const Dim pairs = s.rows.type().count() * s.targets.dim(0);
  if (pairs.high() > kMostPairs) return refuse("it would compare {} pairs, more than {}", pairs, kMostPairs);
  const bool is_extreme = op.combine == Combine::min || op.combine == Combine::max;
  const Value named =
      b.equal(b.reshape(b.iota(s.rows.dim(0), s.targets.dtype()), {-1, 1, 1}), b.unsqueeze(s.targets, {1}));
  const Value own = b.unsqueeze(s.rows, {1});
  const Value neutral = is_extreme ? own : b.like(own, op.combine == Combine::mul ? 1 : 0);
  const ReduceFn fn = op.combine == Combine::add   ? ReduceFn::sum
                      : op.combine == Combine::mul ? ReduceFn::prod
                      : op.combine == Combine::min ? ReduceFn::min
                                                   : ReduceFn::max;
  const Value candidates = b.concat({own, b.select(named, s.updates, neutral)}, 1);
  return b.reshape(b.reduce(fn, candidates, {1}), n.output().shape());
}

}  // namespace

Rewrites indexing_rewrites() {
  constexpr std::string_view kResolve = "resolve-negative-indices";
  return {
      rewrite<Gather, resolve_negative_indices<Gather>>(kResolve, Fidelity::bit_exact),
      rewrite<GatherElements, resolve_negative_indices<GatherElements>>(kResolve, Fidelity::bit_exact),
      rewrite<GatherND, resolve_negative_indices<GatherND>>(kResolve, Fidelity::bit_exact),
      rewrite<ScatterElements, resolve_negative_indices<ScatterElements>>(kResolve, Fidelity::bit_exact),
      rewrite<ScatterND, resolve_negative_indices<ScatterND>>(kResolve, Fidelity::bit_exact),
      rewrite<Gather, batched_gather_as_gather>("batched-gather-as-gather", Fidelity::bit_exact),
      rewrite<Gather, gather_at_low_rank>("gather-at-low-rank", Fidelity::bit_exact),
      rewrite<GatherElements, gather_elements_as_gather>("gather-elements-as-gather", Fidelity::bit_exact),
      rewrite<GatherND, gather_nd_as_gather>("gather-nd-as-gather", Fidelity::bit_exact),
      rewrite<ScatterElements, scatter_elements_as_scatter_nd>("scatter-elements-as-scatter-nd", Fidelity::bit_exact),
      rewrite<ScatterND, scatter_into_rows>("scatter-into-rows", Fidelity::bit_exact),
      rewrite<ScatterND, constant_scatter_as_gather>("constant-scatter-as-gather", Fidelity::bit_exact),
      rewrite<ScatterND, scatter_by_adding>("scatter-by-adding", Fidelity::up_to_rounding),
      rewrite<ScatterND, scatter_by_comparing>("scatter-by-comparing", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit
