#include "ops/indexing.h"

#include <array>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

namespace {

constexpr Traits gathering(std::string_view name) {
  return {.name = name, .category = OpCategory::movement, .min_inputs = 2, .max_inputs = 2, .data_inputs = 1};
}

void require_indices(const Type& indices) {
  require_index(indices.dtype);
  require(!indices.is_quantized(), "indices cannot be quantized");
}

Shape batch_shape(const Type& data, const Type& indices, int batch_dims) {
  require(batch_dims >= 0 && batch_dims <= data.rank() && batch_dims <= indices.rank(),
          "{} and {} cannot share {} batch axes", data, indices, batch_dims);
  Shape shape;
  for (int axis = 0; axis < batch_dims; ++axis) shape.push_back(unify(data.shape[axis], indices.shape[axis]));
  return shape;
}

// The shape of GatherND's result, and of ScatterND's updates.
Shape picked_shape(const Type& data, const Type& indices, int batch_dims) {
  require_indices(indices);
  require(batch_dims < indices.rank(), "the indices are {}, with no axis left for coordinates", indices);
  const Shape batch = batch_shape(data, indices, batch_dims);
  const Dim depth = indices.shape.back();
  require(depth.is_known(), "the last axis of the indices {} must have a fixed size", indices);
  require(depth.value() <= data.rank() - batch_dims, "the indices {} hold more coordinates than {} has axes", indices,
          data);
  return joined(joined(batch, part_of(indices.shape, batch_dims, indices.rank() - 1)),
                part_of(data.shape, batch_dims + depth.value(), data.rank()));
}

void require_element_indices(const Type& data, const Type& indices, int axis) {
  require_indices(indices);
  require_axis(axis, data);
  require_rank(indices, data.rank(), "the index tensor");
  for (int a = 0; a < data.rank(); ++a) {
    require(a == axis || !is_surely_less(data.shape[a], indices.shape[a]), "the indices {} reach beyond {} on axis {}",
            indices, data, a);
  }
}

}  // namespace

const OpInfo Gather::info = define<Gather>(gathering("Gather"));
const OpInfo GatherElements::info = define<GatherElements>(gathering("GatherElements"));
const OpInfo GatherND::info = define<GatherND>(gathering("GatherND"));
const OpInfo ScatterND::info = define<ScatterND>({.name = "ScatterND", .min_inputs = 3, .max_inputs = 3});
const OpInfo ScatterElements::info =
    define<ScatterElements>({.name = "ScatterElements", .min_inputs = 3, .max_inputs = 3});
const OpInfo NonZero::info =
    define<NonZero>({.name = "NonZero", .category = OpCategory::special, .defines_symbols = true});
const OpInfo TopK::info = define<TopK>({.name = "TopK"});

std::string to_string(Combine combine) {
  return std::array{"replace", "add", "mul", "min", "max"}.at(static_cast<size_t>(combine));
}

Type Gather::infer(const Types& in) const {
  const Type& data = in[0];
  const Type& indices = in[1];
  require_indices(indices);
  require_axis(axis, data);
  require(batch_dims <= axis, "the axis {} is one of the {} batch axes", axis, batch_dims);
  Shape shape = batch_shape(data, indices, batch_dims);
  shape = joined(shape, part_of(data.shape, batch_dims, axis));
  shape = joined(shape, part_of(indices.shape, batch_dims, indices.rank()));
  Type y{data.dtype, joined(shape, part_of(data.shape, axis + 1, data.rank())), data.quantization};
  if (y.quantization.axis == axis) require_per_tensor(data);
  if (y.quantization.axis > axis) y.quantization.axis += y.rank() - data.rank();
  return y;
}

std::optional<Gather> Gather::permuted(const Perm& p, const Types& in) const {
  if (batch_dims != 0 || in[1].rank() != 1) return std::nullopt;
  return Gather{p.position_of(axis), 0, wraps};
}

Type GatherElements::infer(const Types& in) const {
  require_per_tensor(in[0]);
  require_element_indices(in[0], in[1], axis);
  return in[0].with_shape(in[1].shape);
}

Type GatherND::infer(const Types& in) const {
  require_per_tensor(in[0]);
  return in[0].with_shape(picked_shape(in[0], in[1], batch_dims));
}

Type ScatterND::infer(const Types& in) const {
  require_same_dtype(in[0], in[2]);
  require_shape(in[2], picked_shape(in[0], in[1], 0), "the update tensor");
  return in[0];
}

Type ScatterElements::infer(const Types& in) const {
  require_same_dtype(in[0], in[2]);
  require_element_indices(in[0], in[1], axis);
  require_shape(in[2], in[1].shape, "the update tensor");
  return in[0];
}

Type NonZero::infer(const Types& in) const {
  require_boolean(in[0]);
  return {DType::int64, {in[0].rank(), count}};
}

Types TopK::infer(const Types& in) const {
  const Type& x = in[0];
  require_number(x);
  require_axis(axis, x);
  require_index(index);
  require_not_negative({k}, "k");
  require(!is_surely_less(x.shape[axis], k), "k is {}, but axis {} of {} is shorter", k, axis, x);
  const Shape shape = with_size(x.shape, axis, k);
  return {{x.dtype, shape}, {index, shape}};
}

}  // namespace opfit
