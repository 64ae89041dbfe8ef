#include <algorithm>

#include "formats/openvino/import/converters.h"

namespace opfit::openvino {
namespace {

int batch_dims_of(const Node& n) {
  const int64_t given = n.attributes.integer("batch_dims", 0);
  const int64_t count = given < 0 ? given + n.input(1).rank() : given;
  require(count >= 0 && count <= n.input(1).rank(), "batch_dims is {}, with indices of rank {}", given,
          n.input(1).rank());
  return static_cast<int>(count);
}

Outcome import_gather(Builder& b, const Node& n) {
  return b.add(Gather{axis_input(n, 2), batch_dims_of(n), true}, {n.input(0), as_indices(b, n.input(1))});
}

Outcome import_gather_elements(Builder& b, const Node& n) {
  const int axis = resolve_axis(n.attributes.integer("axis", 0), n.input(0).rank());
  return b.add(GatherElements{axis, true}, {n.input(0), as_indices(b, n.input(1))});
}

Outcome import_gather_nd(Builder& b, const Node& n) {
  const int batch_dims = batch_dims_of(n);
  const Value picked = b.add(GatherND{batch_dims, true}, {n.input(0), as_indices(b, n.input(1))});
  if (n.version >= 8 || batch_dims <= 1) return picked;
  Shape merged(picked.shape().begin() + batch_dims, picked.shape().end());
  merged.insert(merged.begin(), product({picked.shape().begin(), picked.shape().begin() + batch_dims}));
  return b.reshape(picked, merged);
}

Outcome import_scatter_update(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = axis_input(n, 3);
  const Dim count = n.input(1).type().count();
  const Perm axis_first = Perm::moving(x.rank(), axis, 0);
  const Value updates = b.transpose(b.reshape(n.input(2), replaced(x.shape(), axis, {count})), axis_first);
  const Value places = b.reshape(as_indices(b, n.input(1)), {count, 1});
  return b.transpose(b.add(ScatterND{.wraps = true}, {b.transpose(x, axis_first), places, updates}),
                     axis_first.inverse());
}

Outcome import_scatter_nd_update(Builder& b, const Node& n) {
  const size_t reduction = choice(n, "reduction", {"none", "sum", "prod", "min", "max", "sub"});
  const bool subtracts = reduction == 5;
  const Value updates = subtracts ? b.unary(UnaryFn::neg, n.input(2)) : n.input(2);
  return b.add(ScatterND{subtracts ? Combine::add : static_cast<Combine>(reduction), true},
               {n.input(0), as_indices(b, n.input(1)), updates});
}

Outcome import_scatter_elements_update(Builder& b, const Node& n) {
  const size_t reduction = choice(n, "reduction", {"none", "sum", "prod", "min", "max", "mean"});
  const bool averages = reduction == 5;
  const Combine combine = averages ? Combine::add : static_cast<Combine>(reduction);
  const Value indices = as_indices(b, n.input(1));
  const Value updates = n.input(2);
  const auto scatter = [&](Combine how, Value data, Value values) {
    return b.add(ScatterElements{axis_input(n, 3), how, true}, {data, indices, values});
  };
  const auto reduced = [&](Value data, Value values) {
    if (combine == Combine::replace || n.attributes.flag("use_init_val", true)) return scatter(combine, data, values);
    // Without use_init_val, first overwrite the targets with a neutral value. For min and max, any one of the updates
    // is neutral.
    const bool is_extreme = combine == Combine::min || combine == Combine::max;
    const Value neutral = is_extreme ? values : b.full(values.shape(), combine == Combine::mul ? 1 : 0, values.dtype());
    return scatter(combine, scatter(Combine::replace, data, neutral), values);
  };
  const Value x = n.input(0);
  if (!averages) return reduced(x, updates);
  const Value counts = reduced(b.full(x.shape(), 1, x.dtype()), b.full(updates.shape(), 1, x.dtype()));
  return b.binary(x.is_float() ? BinaryFn::div : BinaryFn::floor_div, reduced(x, updates), counts);
}

Outcome import_one_hot(Builder& b, const Node& n) {
  const bool wraps = choice(n, "negative_indices_mode", {"ignore_negative", "normalize"}) == 1;
  const Dim depth = single_size(b, n.input(1));
  return b.select(one_hot(b, as_indices(b, n.input(0)), depth, n.attributes.integer("axis"), wraps), n.input(2),
                  n.input(3));
}

Outcome import_non_zero(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value mask = b.with_rank(b.cast(x, DType::boolean), std::max(x.rank(), 1));
  return b.cast(b.add(NonZero{}, mask), dtype_attribute(n, "output_type"));
}

Outcome import_top_k(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = resolve_axis(n.attributes.integer("axis"), x.rank());
  const bool largest = choice(n, "mode", {"max", "min"}) == 0;
  const DType index = dtype_attribute(n, "index_element_type", "i32");
  const Dim k = min(single_size(b, n.input(1)), x.dim(axis));
  if (k == 1) {
    return Values{b.reduce(largest ? ReduceFn::max : ReduceFn::min, x, {axis}),
                  b.add(ArgReduce{axis, largest, index}, x)};
  }
  const Values best = b.add_all(TopK{axis, k, largest, index}, {x});
  if (choice(n, "sort", {"value", "none", "index"}) != 2) return best;
  const Value indices = b.add_all(TopK{axis, k, false}, {best[1]})[0];
  return Values{b.add(GatherElements{axis}, {x, indices}), indices};
}

Outcome import_bucketize(Builder& b, const Node& n) {
  const bool are_whole = !n.input(0).is_float() && !n.input(1).is_float();
  const DType common = are_whole ? DType::int64 : DType::float32;
  const Value x = b.unsqueeze(b.cast(n.input(0), common), {-1});
  const Value bounds = b.cast(n.input(1), common);
  const Value passed = n.attributes.flag("with_right_bound", true) ? b.less(bounds, x) : b.less_equal(bounds, x);
  return b.reduce(ReduceFn::sum, b.cast(passed, dtype_attribute(n, "output_type")), {-1}, false);
}

Outcome import_embedding_bag_packed(Builder& b, const Node& n) {
  Value rows = b.gather(n.input(0), as_indices(b, n.input(1)), 0);
  require_rank(n.input(1), 2, 2);
  if (const Value weights = n.optional_input(2)) rows = b.times(rows, b.unsqueeze(weights, axis_range(2, rows.rank())));
  return b.reduce(choice(n, "reduction", {"sum", "mean"}) == 0 ? ReduceFn::sum : ReduceFn::mean, rows, {1}, false);
}

}  // namespace

OpConverters indexing_converters() {
  return {{"Bucketize", import_bucketize, kStays},
          {"EmbeddingBagPacked", import_embedding_bag_packed, kStays},
          {"EmbeddingBagPackedSum", import_embedding_bag_packed, kStays},
          {"Gather", import_gather},
          {"GatherElements", import_gather_elements},
          {"GatherND", import_gather_nd},
          {"NonZero", import_non_zero},
          {"OneHot", import_one_hot},
          {"ScatterElementsUpdate", import_scatter_elements_update},
          {"ScatterNDUpdate", import_scatter_nd_update},
          {"ScatterUpdate", import_scatter_update},
          {"TopK", import_top_k}};
}

}  // namespace opfit::openvino
