#include <algorithm>

#include "draft.h"

namespace opfit::testing {
namespace {

Value anything(Draft& d, int least_rank = 1, int most_rank = 5) {
  return d.take({.dtypes = DTypes::any, .least_rank = least_rank, .most_rank = most_rank});
}

void reshape(Draft& d) {
  const Value x = anything(d, 0);
  Shape factors;
  for (const Dim size : x.shape()) {
    const bool halves = size.is_known() && size.value() % 2 == 0 && d.r.chance();
    if (halves) factors.emplace_back(2);
    if (size != 1 || d.r.chance()) factors.push_back(halves ? floor_div(size, 2) : size);
  }
  if (d.r.chance(0.2)) factors = d.r.perm(static_cast<int>(factors.size())).apply(factors);
  Shape shape;
  for (const Dim factor : factors) {
    if (shape.size() < 5 && d.r.chance(0.15)) shape.emplace_back(1);
    if (shape.empty() || (shape.size() < 6 && d.r.chance(0.7))) shape.emplace_back(1);
    shape.back() = shape.back() * factor;
  }
  d.offer(d.b.reshape(x, shape), true);
}

void transpose(Draft& d) {
  const Value x = anything(d, 2, d.r.chance(0.1) ? 7 : 5);
  d.offer(d.b.transpose(x, d.r.perm(x.rank())), true);
}

void slice(Draft& d) {
  const Value x = anything(d);
  const auto bound = [&] { return d.r.chance() ? std::optional<Dim>() : std::optional<Dim>(d.r.between(-4, 4)); };
  Slice op;
  for (const Dim size : x.shape()) {
    const std::optional<Dim> begin = bound();
    const std::optional<Dim> end = bound();
    const Range range = Range::resolve(begin, end, d.r.one_of({1, 1, 1, 2, 3, -1, -2}), size);
    op.ranges.push_back(d.least(range.count) > 0 && d.r.chance(0.7) ? range : Range::whole(size));
  }
  d.offer(d.b.add(op, x), true);
}

void split(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::any, .least_size = 2});
  const int axis = d.r.axis(x.rank());
  require(d.least(x.dim(axis)) > 1, "there is too little to split");
  const Dim first = d.r.between(1, d.least(x.dim(axis)) - 1);
  for (const Value part : d.b.split(x, axis, {first, x.dim(axis) - first})) d.offer(part);
}

void concat(Draft& d) {
  Values parts{anything(d)};
  const int axis = d.r.axis(parts[0].rank());
  for (int64_t more = d.r.between(1, 3); more > 0; --more) {
    Shape shape = parts[0].shape();
    shape[axis] = d.r.between(1, 3);
    parts.push_back(d.r.chance(0.2) ? parts[0] : d.operand({parts[0].dtype(), shape}));
  }
  d.offer(d.b.concat(d.r.perm(static_cast<int>(parts.size())).apply(parts), axis), true);
}

void pad(Draft& d) {
  const Value x = anything(d);
  Pad op{.mode = d.r.chance(0.4) ? PadMode::constant : static_cast<PadMode>(d.r.between(1, 4))};
  if (op.mode == PadMode::constant && d.r.chance()) op.value = 1;
  for (const Dim size : x.shape()) {
    const bool is_free =
        op.mode == PadMode::constant || op.mode == PadMode::edge || (size.is_known() && d.r.chance(0.1));
    const int64_t most = d.r.chance(0.4) ? 0 : is_free ? 3 : std::min<int64_t>(d.least(size) - 1, 3);
    op.before.emplace_back(d.r.between(0, most));
    op.after.emplace_back(d.r.between(0, most));
  }
  d.offer(d.b.add(op, x), true);
}

void broadcast(Draft& d) {
  Value x = anything(d, 0, 4);
  const Dim borrowed = x.rank() > 0 ? x.dim(d.r.axis(x.rank())) : 2;
  x = d.b.unsqueeze(x, {d.r.between(0, x.rank())});
  Shape shape = x.shape();
  for (Dim& size : shape) size = size == 1 ? d.r.one_of<Dim>({1, 2, 3, borrowed}) : size;
  d.offer(d.b.add(Broadcast{shape}, x), true);
}

void tile(Draft& d) {
  const Value x = anything(d, 1, 4);
  d.offer(d.b.add(Tile{to_shape(d.r.sizes(x.rank(), 1, 3))}, x), true);
}

void blocks(Draft& d) {
  const int64_t block = d.r.between(2, 3);
  const BlockOrder order = d.r.one_of({BlockOrder::dcr, BlockOrder::crd});
  const bool channels_last = d.r.chance();
  const Value x = d.take({.dtypes = DTypes::any, .least_rank = 4, .fixed_axis = channels_last ? 3 : 1});
  const auto tiled = [&](int64_t channels, int64_t sizes) {
    const Value large = d.b.add(Tile{spatial_shape(1, channels, {sizes, sizes}, channels_last)}, x);
    return x.dtype() == DType::float32 && d.r.chance() ? d.b.plus(large, d.input(large.type())) : d.input(large.type());
  };
  d.offer(d.r.chance() ? d.b.add(DepthToSpace{block, order, channels_last}, tiled(block * block, 1))
                       : d.b.add(SpaceToDepth{block, order, channels_last}, tiled(1, block)));
}

Shape leading(Value x, int count) { return {x.shape().begin(), x.shape().begin() + count}; }

void gather(Draft& d) {
  const Value x = anything(d, 1, 4);
  Gather op{.axis = d.r.axis(x.rank()), .wraps = d.r.chance()};
  if (d.r.chance(0.3)) op.batch_dims = static_cast<int>(d.r.between(0, op.axis));
  Shape shape = leading(x, op.batch_dims);
  for (const int64_t size : d.r.sizes(d.r.between(0, 2), 1, 3)) shape.emplace_back(size);
  d.offer(d.b.add(op, {x, d.indices(shape, x.dim(op.axis), op.wraps)}), true);
}

void gather_elements(Draft& d) {
  const Value x = anything(d, 1, 4);
  const GatherElements op{d.r.axis(x.rank()), d.r.chance()};
  Shape shape = x.shape();
  for (Dim& size : shape) size = d.r.chance(0.2) ? d.r.between(1, d.least(size)) : size;
  shape[op.axis] = d.r.between(1, 4);
  d.offer(d.b.add(op, {x, d.indices(shape, x.dim(op.axis), op.wraps)}), true);
}

void gather_nd(Draft& d) {
  const Value x = anything(d, 1, 4);
  const GatherND op{d.r.chance(0.3) ? d.r.axis(x.rank()) : 0, d.r.chance()};
  const int64_t depth = d.r.between(1, x.rank() - op.batch_dims);
  Dim smallest = x.dim(op.batch_dims);
  for (int axis = 1; axis < depth; ++axis) smallest = min(smallest, x.dim(op.batch_dims + axis));
  Shape shape = leading(x, op.batch_dims);
  for (const int64_t size : d.r.sizes(d.r.between(0, 2), 1, 3)) shape.emplace_back(size);
  shape.emplace_back(depth);
  d.offer(d.b.add(op, {x, d.indices(shape, smallest, op.wraps)}), true);
}

// The result of two updates to one index is undefined, so a replacing scatter gets distinct indices.
Value scatter_places(Draft& d, Dim size, Combine combine, bool wraps) {
  const int64_t least = d.least(size);
  if (combine != Combine::replace) return d.indices({d.r.between(1, 4)}, size, wraps);
  Ints places = d.r.perm(static_cast<int>(least)).axes();
  places.resize(d.r.between(1, least));
  for (int64_t& place : places) place -= wraps ? least : 0;
  return d.b.ints(places, d.r.one_of({DType::int32, DType::int64}));
}

void scatter(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::numbers});
  const Combine combine = d.r.chance() ? Combine::replace : static_cast<Combine>(d.r.between(1, 4));
  const bool wraps = d.r.chance();
  const bool by_elements = d.r.chance();
  const int axis = by_elements ? d.r.axis(x.rank()) : 0;
  const Value places = scatter_places(d, x.dim(axis), combine, wraps);
  Shape shape = x.shape();
  shape[axis] = places.dim(0);
  const Value updates = d.operand({x.dtype(), shape});
  d.offer(by_elements ? d.b.add(ScatterElements{axis, combine, wraps},
                                {x, d.b.broadcast_to(d.b.along_axis(places, axis, x.rank()), shape), updates})
                      : d.b.add(ScatterND{combine, wraps}, {x, d.b.unsqueeze(places, {1}), updates}));
}

void non_zero(Draft& d) {
  const Value mask = d.take({.dtypes = DTypes::booleans, .exact = true});
  const Value places = d.b.add(NonZero{}, mask);
  if (d.r.chance()) return d.end_with(places);
  const Value chosen = d.b.add(GatherND{}, {d.input({DType::float32, mask.shape()}), d.b.transpose(places, {1, 0})});
  d.end_with(d.b.reshape(d.b.stack({chosen, d.b.relu(chosen)}, 1), {chosen.dim(0) * 2}));
}

void top_k(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::numbers, .exact = true});
  const int axis = d.r.axis(x.rank());
  const Dim k = d.r.chance(0.2) ? x.dim(axis) : d.r.between(1, d.least(x.dim(axis)));
  for (const Value y : d.b.add_all(TopK{axis, k, d.r.chance(0.7), d.r.one_of({DType::int32, DType::int64})}, {x}))
    d.offer(y);
}

}  // namespace

std::vector<Maker> movement_makers() {
  return {{"reshape", reshape, true, 3},
          {"transpose", transpose, true, 4},
          {"slice", slice, true, 3},
          {"split", split},
          {"concat", concat, true, 2},
          {"pad", pad, true, 2},
          {"broadcast", broadcast},
          {"tile", tile},
          {"blocks", blocks},
          {"gather", gather},
          {"gather_elements", gather_elements},
          {"gather_nd", gather_nd},
          {"scatter", scatter, false, 2},
          {"non_zero", non_zero, false},
          {"top_k", top_k, false}};
}

}  // namespace opfit::testing
