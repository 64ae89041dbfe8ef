#include <algorithm>
#include <map>

#include "formats/common/arrays.h"
#include "formats/torch/import/call.h"
#include "ops/rules.h"
#include "support/lists.h"

// Ops that copy elements to new places: joining, padding, repeating and shuffling.
namespace opfit::torch {
namespace {

using rules::joined;
using rules::part_of;

Values parts_of(Builder& b, Call& c) {
  Values parts = c.tensors("tensors");
  for (Value& part : parts) part = b.cast(part, c.dtype());
  return parts;
}

// An empty vector may be joined to a tensor of any shape.
Outcome import_cat(Builder& b, Call& c) {
  const Values all = parts_of(b, c);
  Values parts = all;
  std::erase_if(parts, [](Value part) { return part.shape() == Shape{0}; });
  return b.concat(parts.empty() ? all : parts, c.axis("dim", c.node.output().rank(), 0));
}

Outcome import_stack(Builder& b, Call& c) { return b.stack(parts_of(b, c), c.axis("dim", c.node.output().rank(), 0)); }

// hstack and vstack first give each part at least `Rank` axes.
template <int Rank>
Outcome import_stack_flat(Builder& b, Call& c) {
  Values parts = parts_of(b, c);
  for (Value& part : parts) part = b.with_rank(part, std::max(part.rank(), Rank));
  return b.concat(parts, Rank == 1 && c.node.output().rank() > 1 ? 1 : 0);
}

// The amounts are pairs of before and after, from the last axis backwards. Negative ones crop.
Value padded(Builder& b, Value x, const Shape& amounts, PadMode mode, double value) {
  require(amounts.size() % 2 == 0 && std::ssize(amounts) / 2 <= x.rank(), "{} cannot pad {}", amounts, x.type());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < amounts.size(); ++i) {
    require(mode == PadMode::constant || !rules::is_surely_less(amounts[i], 0), "only constant padding may crop");
    (i % 2 == 0 ? before : after)[x.rank() - 1 - i / 2] = amounts[i];
  }
  return b.pad(x, before, after, mode, value);
}

Outcome import_pad(Builder& b, Call& c) {
  static const std::map<std::string, PadMode> kModes{{"circular", PadMode::wrap},
                                                     {"constant", PadMode::constant},
                                                     {"reflect", PadMode::reflect},
                                                     {"replicate", PadMode::edge}};
  const auto mode = kModes.find(c.text("mode", "constant"));
  if (mode == kModes.end()) return refuse("the mode \"{}\" is not supported", c.text("mode"));
  return padded(b, c.self(), c.sizes("pad"), mode->second, c.number("value", 0));
}

template <PadMode Mode>
Outcome import_pad_in_mode(Builder& b, Call& c) {
  return padded(b, c.self(), c.sizes("padding"), Mode, 0);
}

Outcome import_repeat(Builder& b, Call& c) {
  Shape repeats = c.sizes(c.has("dims") ? "dims" : "repeats");
  const Value x = b.with_rank(c.self(), std::max(c.self().rank(), static_cast<int>(repeats.size())));
  repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  return b.add(Tile{repeats}, x);
}

Outcome import_repeat_interleave(Builder& b, Call& c) {
  if (!c.node.type.ends_with(".self_int")) return refuse("the number of repeats is a tensor; give one number");
  c.ignore({"output_size"});
  const Value x = c.has("dim") ? c.self() : b.reshape(c.self(), {-1});
  const int axis = resolve_axis(c.integer("dim", 0), x.rank());
  const Dim repeats = c.size("repeats");
  const Shape apart{product(part_of(x.shape(), 0, axis + 1)), 1, product(part_of(x.shape(), axis + 1, x.rank()))};
  return b.reshape(b.add(Tile{{1, repeats, 1}}, b.reshape(x, apart)),
                   rules::with_size(x.shape(), axis, x.dim(axis) * repeats));
}

Outcome import_flip(Builder& b, Call& c) {
  Value x = c.self();
  for (const int64_t axis : sorted_axes(c.integers("dims"), x.rank())) x = b.reverse(x, static_cast<int>(axis));
  return x;
}

Outcome import_roll(Builder& b, Call& c) {
  const Ints axes = c.integers("dims");
  const Shape shifts = c.sizes("shifts");
  Value x = axes.empty() ? b.reshape(c.self(), {-1}) : c.self();
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int axis = axes.empty() ? 0 : resolve_axis(checked_at(axes, i, "its axes"), x.rank());
    x = rolled(b, x, axis, shifts[i]);
  }
  return b.reshape(x, c.self().shape());
}

// The axes before the last three all count as the batch.
Value on_images(Builder& b, const Op& op, Value x) {
  require(x.rank() >= 3, "its input has rank {}; at least 3 is needed", x.rank());
  const Shape batch = part_of(x.shape(), 0, x.rank() - 3);
  const Value y = b.add(op, b.reshape(x, {product(batch), x.dim(-3), x.dim(-2), x.dim(-1)}));
  return b.reshape(y, joined(batch, part_of(y.shape(), 1, 4)));
}

Outcome import_pixel_shuffle(Builder& b, Call& c) {
  return on_images(b, DepthToSpace{c.integer("upscale_factor"), BlockOrder::crd}, c.self());
}

Outcome import_pixel_unshuffle(Builder& b, Call& c) {
  return on_images(b, SpaceToDepth{c.integer("downscale_factor"), BlockOrder::crd}, c.self());
}

Outcome import_channel_shuffle(Builder& b, Call& c) {
  const Value x = c.self();
  const Dim groups = c.size("groups");
  const Value apart = b.reshape(x, {x.dim(0), groups, floor_div(x.dim(1), groups), -1});
  return b.reshape(b.transpose(apart, {0, 2, 1, 3}), x.shape());
}

}  // namespace

Converters movement_ops() {
  return {
      {"cat concat concatenate", import_cat},
      {"channel_shuffle", import_channel_shuffle},
      {"flip", import_flip},
      {"pad constant_pad_nd", import_pad},
      {"pixel_shuffle", import_pixel_shuffle},
      {"pixel_unshuffle", import_pixel_unshuffle},
      {"reflection_pad1d reflection_pad2d reflection_pad3d", import_pad_in_mode<PadMode::reflect>},
      {"repeat tile", import_repeat},
      {"repeat_interleave", import_repeat_interleave},
      {"replication_pad1d replication_pad2d replication_pad3d", import_pad_in_mode<PadMode::edge>},
      {"roll", import_roll},
      {"stack", import_stack},
      {"hstack", import_stack_flat<1>},
      {"vstack", import_stack_flat<2>},
  };
}

}  // namespace opfit::torch
