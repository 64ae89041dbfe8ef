#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/torch/import/call.h"
#include "formats/torch/nodes.h"
#include "ops/rules.h"
#include "support/limits.h"
#include "support/lists.h"

// Ops whose results PyTorch may keep in their input's memory. Each one must also be listed in sharing_of.
namespace opfit::torch {
namespace {

using rules::joined;
using rules::part_of;

Outcome import_reshape(Builder& b, Call& c) {
  if (c.has("other")) return b.reshape(c.self(), c.tensor("other").shape());
  if (!c.has("size") && !c.has("shape")) return refuse("reading a tensor's bytes as another type is not supported");
  return b.reshape(c.self(), c.sizes(c.has("size") ? "size" : "shape"));
}

Outcome import_flatten(Builder& b, Call& c) {
  const Value x = b.with_rank(c.self(), std::max(c.self().rank(), 1));
  const int first = c.axis("start_dim", x.rank(), 0);
  const int end = c.axis("end_dim", x.rank(), -1) + 1;
  require(first < end, "start_dim comes after end_dim");
  const Shape head = joined(part_of(x.shape(), 0, first), {product(part_of(x.shape(), first, end))});
  return b.reshape(x, joined(head, part_of(x.shape(), end, x.rank())));
}

Outcome import_unflatten(Builder& b, Call& c) {
  const Value x = c.self();
  const int axis = resolve_axis(c.integer("dim"), x.rank());
  const Shape head = joined(part_of(x.shape(), 0, axis), c.sizes("sizes"));
  return b.reshape(x, joined(head, part_of(x.shape(), axis + 1, x.rank())));
}

// PyTorch leaves an axis alone if its size is not 1. The export takes a dynamic size to be such a one, so the declared
// result tells which axes go, even after --shape has set one to 1.
Outcome import_squeeze(Builder& b, Call& c) {
  const Value x = c.self();
  Ints axes = c.has("dim") ? sorted_axes(c.integers("dim"), std::max(x.rank(), 1)) : axis_range(0, x.rank());
  if (c.node.output().rank() == x.rank()) return x;
  std::erase_if(axes, [&](int64_t axis) { return x.dim(static_cast<int>(axis)) != 1; });
  return b.squeeze(x, axes);
}

Outcome import_transpose(Builder& b, Call& c) {
  const Value x = c.self();
  const bool says_axis = c.has("axis0");
  const int first = c.axis(says_axis ? "axis0" : "dim0", x.rank());
  const int second = c.axis(says_axis ? "axis1" : "dim1", x.rank());
  return first == second ? x : b.transpose(x, Perm::swapping(x.rank(), first, second));
}

Outcome import_reversed_axes(Builder& b, Call& c) {
  Ints order = axis_range(0, c.self().rank());
  std::ranges::reverse(order);
  return b.transpose(c.self(), Perm(order));
}

Outcome import_permute(Builder& b, Call& c) {
  return b.transpose(c.self(), Perm(resolve_axes(c.integers("dims"), c.self().rank())));
}

Outcome import_movedim(Builder& b, Call& c) {
  const int rank = c.self().rank();
  const Ints from = resolve_axes(c.integers("source"), rank);
  const Ints to = resolve_axes(c.integers("destination"), rank);
  Ints order(rank, -1);
  for (size_t i = 0; i < to.size(); ++i) order[to[i]] = checked_at(from, i, "its source axes");
  int64_t next = 0;
  for (int64_t& axis : order) {
    while (std::ranges::count(from, next) > 0) ++next;
    if (axis < 0) axis = next++;
  }
  return b.transpose(c.self(), Perm(order));
}

Outcome import_expand(Builder& b, Call& c) {
  c.ignore({"implicit"});
  Shape shape = c.has("other") ? c.tensor("other").shape() : c.sizes("size");
  const Value x = b.with_rank(c.self(), static_cast<int>(shape.size()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == -1) shape[axis] = x.dim(axis);
  }
  return b.broadcast_to(x, shape);
}

Values broadcast_together(Builder& b, Values all) {
  require(!all.empty(), "it has no tensors");
  for (const Value x : Values(all)) all[0] = b.broadcast_to(all[0], x.shape());
  for (Value& x : all) x = b.broadcast_to(x, all[0].shape());
  return all;
}

Outcome import_meshgrid(Builder& b, Call& c) {
  Values vectors = c.tensors("tensors");
  const int rank = static_cast<int>(vectors.size());
  const bool swaps = c.text("indexing", "ij") == "xy" && rank > 1;
  for (int i = 0; i < rank; ++i) vectors[i] = b.along_axis(vectors[i], swaps && i < 2 ? 1 - i : i, rank);
  return broadcast_together(b, vectors);
}

Outcome import_slice(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank(), 0);
  return b.slice(c.self(), axis, slice_range(c, c.self().dim(axis)));
}

Outcome import_select(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank());
  return b.pick(c.self(), axis, wrapped(c.size("index"), c.self().dim(axis)));
}

Outcome import_narrow(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank());
  const Dim start = wrapped(c.size("start"), c.self().dim(axis));
  return b.slice(c.self(), axis, start, c.size("length"));
}

// All parts have the given size but the last, which takes the rest.
Values in_equal_parts(Builder& b, Call& c, int axis, Dim size) {
  const Value x = c.self();
  const Dim count = ceil_div(x.dim(axis), max(size, 1));

  const int64_t parts = count.is_known() ? std::max<int64_t>(count.value(), 1) : std::ssize(c.node.outputs);
  require(parts > 0 && parts <= std::max<int64_t>(limits::kUnrolledSteps, std::ssize(c.node.outputs)),
          "it has {} parts", parts);
  Shape sizes(parts - 1, size);
  sizes.push_back(x.dim(axis) - size * (parts - 1));
  return b.split(x, axis, sizes);
}

Outcome import_split(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank(), 0);
  if (c.has("split_sizes")) return b.split(c.self(), axis, c.sizes("split_sizes"));
  const Shape sizes = c.sizes("split_size");
  return sizes.size() == 1 ? in_equal_parts(b, c, axis, sizes[0]) : b.split(c.self(), axis, sizes);
}

Outcome import_chunk(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank(), 0);
  return in_equal_parts(b, c, axis, ceil_div(c.self().dim(axis), c.integer("chunks")));
}

Outcome import_tensor_split(Builder& b, Call& c) {
  const Value x = c.self();
  const int axis = c.axis("dim", x.rank(), 0);
  const Dim size = x.dim(axis);
  Shape ends = c.sizes("indices");
  const int64_t sections = c.integer("sections", 1);
  require(sections <= limits::kUnrolledSteps, "it has {} parts", sections);
  for (int64_t i = 1; i < sections; ++i)
    ends.push_back(floor_div(size, sections) * i + min(floor_mod(size, sections), i));
  ends.push_back(size);
  Values parts;
  for (size_t i = 0; i < ends.size(); ++i) {
    parts.push_back(b.slice(x, axis, Range::resolve(i == 0 ? Dim(0) : ends[i - 1], ends[i], 1, size)));
  }
  return parts;
}

Outcome import_unbind(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank(), 0);
  Values parts = in_equal_parts(b, c, axis, 1);
  for (Value& part : parts) part = b.squeeze(part, {axis});
  return parts;
}

Outcome import_unfold(Builder& b, Call& c) {
  const Value x = c.self();
  const int axis = c.axis("dimension", x.rank());
  const Dim size = c.size("size");
  const Dim step = c.size("step");
  const Value starts = b.times(positions(b, floor_div(x.dim(axis) - size, step) + 1, 0, 2), b.dim(step));
  const Value windows = b.gather(x, b.plus(starts, positions(b, size, 1, 2)), axis);
  return b.transpose(windows, Perm::moving(windows.rank(), axis + 1, windows.rank() - 1));
}

// Reads the input's memory directly, so the reader must have found the elements to lie there in their plain order.
Outcome import_as_strided(Builder& b, Call& c) {
  if (!c.flag(kOwnsPlainMemory)) return refuse("its input is a view, or is not contiguous; clone it first");
  const Shape sizes = c.sizes("size");
  const Shape strides = c.sizes("stride");
  const int rank = static_cast<int>(sizes.size());
  Value cells = b.dim(c.size("storage_offset", 0));
  for (int axis = 0; axis < rank; ++axis) {
    cells =
        b.plus(cells, b.times(positions(b, sizes[axis], axis, rank), b.dim(checked_at(strides, axis, "its strides"))));
  }
  return b.gather(b.reshape(c.self(), {-1}), cells, 0);
}

Outcome import_diagonal(Builder& b, Call& c) {
  const Value x = c.self();
  const int first = c.axis("dim1", x.rank(), 0);
  const int second = c.axis("dim2", x.rank(), 1);
  const Dim offset = c.size("offset", 0);
  Ints order = axis_range(0, x.rank());
  std::erase_if(order, [&](int64_t axis) { return axis == first || axis == second; });
  order.insert(order.end(), {first, second});
  const Value matrices = b.transpose(x, Perm(order));
  const Dim columns = x.dim(second);
  const Dim count = max(min(x.dim(first) - max(-offset, 0), columns - max(offset, 0)), 0);
  const Value cells =
      b.plus(b.times(b.iota(count), b.dim(columns + 1)), b.dim(max(offset, 0) + max(-offset, 0) * columns));
  return b.gather(b.reshape(matrices, joined(part_of(matrices.shape(), 0, x.rank() - 2), {-1})), cells, -1);
}

}  // namespace

// The sign of a symbolic index may be known only at run time.
Dim wrapped(Dim index, Dim size) {
  if (index.low() >= 0) return index;
  return index.high() < 0 ? index + size : floor_mod(index, size);
}

Range slice_range(Call& c, Dim size) {
  constexpr int64_t kOpenEnd = std::numeric_limits<int64_t>::max();
  const Dim end = c.size("end", kOpenEnd);
  return Range::resolve(c.size("start", 0), end == kOpenEnd ? std::nullopt : std::optional(end), c.integer("step", 1),
                        size);
}

Converters view_ops() {
  return {
      {"alias clone contiguous detach lift_fresh_copy", [](Builder&, Call& c) -> Outcome { return c.self(); }},
      {"as_strided", import_as_strided},
      {"broadcast_tensors", [](Builder& b, Call& c) -> Outcome { return broadcast_together(b, c.tensors("tensors")); }},
      {"chunk unsafe_chunk", import_chunk},
      {"diagonal", import_diagonal},
      {"expand expand_as broadcast_to", import_expand},
      {"flatten ravel", import_flatten},
      {"meshgrid", import_meshgrid},
      {"movedim moveaxis", import_movedim},
      {"mT", [](Builder& b, Call& c) -> Outcome { return swap_last_axes(b, c.self()); }},
      {"narrow", import_narrow},
      {"permute", import_permute},
      {"reshape reshape_as view view_as _unsafe_view", import_reshape},
      {"select", import_select},
      {"slice", import_slice},
      {"split split_with_sizes unsafe_split", import_split},
      {"squeeze", import_squeeze},
      {"t numpy_T", import_reversed_axes},
      {"tensor_split", import_tensor_split},
      {"transpose swapaxes swapdims", import_transpose},
      {"unbind", import_unbind},
      {"unflatten", import_unflatten},
      {"unfold", import_unfold},
      {"unsqueeze", [](Builder& b, Call& c) -> Outcome { return b.unsqueeze(c.self(), {c.integer("dim")}); }},
  };
}

}  // namespace opfit::torch
