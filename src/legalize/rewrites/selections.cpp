#include <algorithm>
#include <utility>

#include "legalize/rewrites/weights.h"

// A gather with constant indices, a slice along one axis and a channel shuffle all select fixed indices of one axis.
namespace opfit {
namespace {

constexpr int64_t kLongestAxis = 1 << 16;

struct Selection {
  Value x;
  int axis = 0;
  Ints cells;
  Value result;  // its shape may differ from that of the cells taken, by a reshape

  int64_t size() const { return x.dim(axis).value(); }
};

std::optional<Selection> gathered(const Gather& op, const Node& n) {
  const Dim size = n.input(0).dim(op.axis);
  if (op.batch_dims != 0 || !n.input(1).is_constant() || !size.is_known()) return std::nullopt;
  Ints cells = n.input(1).constant().ints();
  for (int64_t& cell : cells) {
    if (cell < 0 && op.wraps) cell += size.value();
    if (cell < 0 || cell >= size.value()) return std::nullopt;
  }
  return Selection{n.input(0), op.axis, std::move(cells), n.output()};
}

std::optional<Selection> sliced(const Slice& op, const Node& n) {
  std::optional<Selection> found;
  for (int axis = 0; axis < n.output().rank(); ++axis) {
    const Range& range = op.ranges[axis];
    if (range.covers(n.input(0).dim(axis))) continue;
    if (found || !is_known({range.start, range.count, n.input(0).dim(axis)})) return std::nullopt;
    if (range.count.value() > kLongestAxis) return std::nullopt;
    found = Selection{n.input(0), axis, {}, n.output()};
    for (int64_t i = 0; i < range.count.value(); ++i) found->cells.push_back(range.start.value() + i * range.step);
  }
  return found;
}

// A Reshape that splits an axis, a Transpose that swaps the two parts, and a Reshape that joins them again.
std::optional<Selection> shuffled(const Node& middle) {
  const Value parts = middle.input(0);
  const Node* last = middle.output().only_user();
  if (!parts.made_by<Reshape>() || parts.only_user() != &middle || !last || !last->as<Reshape>()) return std::nullopt;
  const Value x = parts.producer()->input(0);
  const Perm& perm = middle.as<Transpose>()->perm;
  int first = 0;
  while (first + 2 < perm.rank() && perm[first] == first) ++first;
  if (perm.rank() < 2 || perm != Perm::swapping(perm.rank(), first, first + 1)) return std::nullopt;
  const Dim rows = parts.dim(first);
  const Dim columns = parts.dim(first + 1);
  if (!is_known({rows, columns}) || (rows * columns).value() > kLongestAxis) return std::nullopt;
  const Dim inner = product({parts.shape().begin() + first + 2, parts.shape().end()});
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) != rows * columns || product({x.shape().begin() + axis + 1, x.shape().end()}) != inner) continue;
    const Tensor numbers = Tensor::of_ints(axis_range(0, x.dim(axis).value())).reshaped(to_ints({rows, columns}));
    return Selection{x, axis, numbers.transposed({1, 0}).ints(), last->output()};
  }
  return std::nullopt;
}

std::optional<Selection> selection_at(const Node& n) {
  std::optional<Selection> found;
  if (const auto* gather = n.as<Gather>()) found = gathered(*gather, n);
  if (const auto* slice = n.as<Slice>()) found = sliced(*slice, n);
  if (n.as<Transpose>()) found = shuffled(n);
  if (const Node* next = n.as<Reshape>() ? n.output().only_user() : nullptr; next && next->as<Transpose>()) {
    found = shuffled(*next);
  }
  return found && !found->cells.empty() ? found : std::nullopt;
}

Outcome in_place_of(Builder& b, Value old, Value made) {
  return Outcome::instead_of(*old.producer(), {b.reshape(made, old.shape())});
}

// Whether `layer` is an ungrouped convolution whose channels lie along `axis`.
bool mixes_along(const Node* layer, int axis) {
  const Conv* conv = layer ? layer->as<Conv>() : nullptr;
  return conv && conv->groups == 1 && axis == channel_axis(layer->output().rank(), conv->channels_last);
}

// Folds a selection of channels into the convolution before it, which then computes just those channels, in that order.
Outcome select_in_weights_before(Builder& b, const Node& n) {
  const std::optional<Selection> found = selection_at(n);
  if (!found || !found->x.only_user()) return Outcome::no_match();
  const Node* clip = found->x.made_by<Clip>() ? found->x.producer() : nullptr;
  const Value sums = clip ? clip->input(0) : found->x;
  const Node* layer = sums.producer();
  if (!sums.only_user() || !mixes_along(layer, found->axis)) return Outcome::no_match();
  Values inputs = layer->inputs;
  for (size_t i = 1; i < inputs.size(); ++i) inputs[i] = taken_channels(b, inputs[i], found->cells);
  const Value made = b.add(layer->op, inputs, layer->result_encoding());
  return in_place_of(b, found->result, clip ? b.add(clip->op, made, clip->result_encoding()) : made);
}

// Folds a selection of channels into the convolution after it, which gets zero weights for the unselected channels.
Outcome select_in_weights_after(Builder& b, const Node& n) {
  const std::optional<Selection> found = selection_at(n);
  const Node* layer = found ? found->result.only_user() : nullptr;
  if (!found || !mixes_along(layer, found->axis) || layer->input(0) != found->result) return Outcome::no_match();
  Shape taken = found->x.shape();
  taken[found->axis] = std::ssize(found->cells);
  if (taken != found->result.shape() || found->size() > kLongestAxis) return Outcome::no_match();
  Ints places(found->size(), -1);
  for (int64_t place = 0; place < std::ssize(found->cells); ++place) {
    if (std::exchange(places[found->cells[place]], place) >= 0) return Outcome::no_match();
  }

  expect_finite(found->x);
  Values inputs = layer->inputs;
  Ints shape = to_ints(inputs[1].shape());
  const int64_t old_row = strides_of(shape)[0];
  const int64_t inner = strides_of(shape)[found->axis];
  const int64_t old_count = std::exchange(shape[found->axis], found->size());
  const auto element = [=](int64_t output, int64_t rest) {
    const int64_t place = places[rest / inner % std::ssize(places)];
    const int64_t outer = rest / inner / std::ssize(places);
    return place < 0 ? -1 : output * old_row + (outer * old_count + place) * inner + rest % inner;
  };
  inputs[0] = found->x;
  inputs[1] = rearranged(b, inputs[1], shape, {element});
  return in_place_of(b, layer->output(), b.add(layer->op, inputs, layer->result_encoding()));
}

Outcome select_by_slices(Builder& b, const Node& n) {
  constexpr size_t kMostSlices = 8;
  const std::optional<Selection> found = selection_at(n);
  if (!found) return Outcome::no_match();
  std::vector<Range> runs;
  for (const int64_t cell : found->cells) {
    if (runs.empty() || runs.back().start + runs.back().count != cell) runs.push_back({cell, 0});
    runs.back().count = runs.back().count + 1;
  }
  if (runs.size() > kMostSlices || (runs.size() == 1 && n.as<Slice>())) return Outcome::no_match();
  Values parts;
  for (const Range& run : runs) parts.push_back(b.slice(found->x, found->axis, run));
  return in_place_of(b, found->result, b.concat(parts, found->axis));
}

// Weights that are 1 at these flat indices, and 0 elsewhere.
Value one_hot(Builder& b, Value x, const Ints& shape, const Ints& ones) {
  expect_finite(x);
  expect_modest_weights(shape);
  Tensor weights = Tensor::zeros(DType::float32, shape);
  for (const int64_t index : ones) weights.writable<float>()[index] = 1;
  return weights_for(b, x, weights, 1.0 / 127);
}

Outcome select_by_conv(Builder& b, const Node& n) {
  const std::optional<Selection> found = selection_at(n);
  if (!found || !can_be_convolved(found->x)) return Outcome::no_match();
  const Value x = found->x;
  const bool channels_last = found->axis == x.rank() - 1;
  if (!channels_last && (found->axis != 1 || x.rank() != 4)) return Outcome::no_match();
  Ints ones;
  for (const int64_t cell : found->cells) ones.push_back(std::ssize(ones) * found->size() + cell);
  const Ints shape = to_ints(spatial_shape(std::ssize(ones), found->size(), {1, 1}, channels_last));
  const Value image = x.rank() == 4 ? x : as_image(b, x);
  return in_place_of(b, found->result, b.add(pointwise_conv(channels_last), {image, one_hot(b, x, shape, ones)}));
}

// Devices copy the cells of a Gather one by one, so this is for short axes, and the last resort.
Outcome step_by_gathering(Builder& b, const Slice& op, const Node& n) {
  constexpr int64_t kMostCells = 1024;
  Value x = n.input(0);
  const auto stepping = std::ranges::find_if(op.ranges, [](const Range& range) { return range.step != 1; });
  if (stepping == op.ranges.end() || !is_known({stepping->start, stepping->count})) return Outcome::no_match();
  const int64_t count = stepping->count.value();
  if (count < 1 || count > kMostCells) return refuse("it would gather {} cells, not 1 to {}", count, kMostCells);
  const auto axis = static_cast<int>(stepping - op.ranges.begin());
  Ints cells = axis_range(0, count);
  for (int64_t& cell : cells) cell = stepping->start.value() + cell * stepping->step;
  Slice others = op;
  others.ranges[axis] = Range::whole(count);
  return b.add(others, b.gather(x, b.ints(cells, DType::int32), axis));
}

// One-hot weights send each input channel to one cell of a block, in one output channel.
Outcome depth_to_space_as_transposed_conv(Builder& b, const DepthToSpace& op, const Node& n) {
  const Value x = n.input(0);
  if (!can_be_convolved(x)) return Outcome::no_match();
  const int64_t cells = op.block * op.block;
  const int64_t wide = channel_count(n.output().shape(), op.channels_last).value();
  const Ints shape = to_ints(spatial_shape(wide * cells, wide, {op.block, op.block}, op.channels_last));
  expect_modest_weights(shape);
  Ints ones;
  for (int64_t deep = 0; deep < wide * cells; ++deep) {
    const int64_t cell = op.order == BlockOrder::dcr ? deep / wide : deep % cells;
    const int64_t channel = op.order == BlockOrder::dcr ? deep % wide : deep / cells;
    ones.push_back(deep * wide * cells + (op.channels_last ? cell * wide + channel : channel * cells + cell));
  }
  ConvTranspose spread{.window = Window::unit(2), .channels_last = op.channels_last};
  spread.window.strides = {op.block, op.block};
  return b.add(spread, {x, one_hot(b, x, shape, ones)});
}

}  // namespace

Rewrites selection_rewrites() {
  return {
      {"select-in-weights-before", Fidelity::bit_exact, nullptr, select_in_weights_before},
      {"select-in-weights-after", Fidelity::up_to_rounding, nullptr, select_in_weights_after},
      {"select-by-slices", Fidelity::bit_exact, nullptr, select_by_slices},
      {"select-by-conv", Fidelity::up_to_rounding, nullptr, select_by_conv},
      rewrite<Slice, step_by_gathering>("step-by-gathering", Fidelity::bit_exact),
      rewrite<DepthToSpace, depth_to_space_as_transposed_conv>("depth-to-space-as-transposed-conv",
                                                               Fidelity::up_to_rounding),
  };
}

}  // namespace opfit
