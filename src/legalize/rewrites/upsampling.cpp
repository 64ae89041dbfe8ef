#include <algorithm>

#include "legalize/rewrites/weights.h"

// Transposed convolutions and resizes that enlarge by a whole factor.
namespace opfit {
namespace {

// Output cell q * s + r takes input q - j through tap j * s + r. For each r that is a convolution at stride 1, and
// DepthToSpace interleaves them.
Outcome transposed_conv_as_depth_to_space(Builder& b, const ConvTranspose& op, const Node& n) {
  const int64_t s = op.window.strides[0];
  if (s == 1 || op.window.strides != Ints{s, s} || op.window.dilations != Ints{1, 1} || op.groups != 1) {
    return Outcome::no_match();
  }
  const Perm last = op.channels_last ? Perm::identity(4) : Perm::to_channels_last(4);
  const Value weights = b.transpose(n.input(1), last);
  const Ints old = to_ints(weights.shape());  // [in, height, width, out]
  const Ints shape{s * s * old[3], (old[1] + s - 1) / s, (old[2] + s - 1) / s, old[0]};
  const auto element = [=](int64_t deep, int64_t rest) {
    const int64_t y = (shape[1] - 1 - rest / shape[3] / shape[2]) * s + deep / old[3] / s;
    const int64_t x = (shape[2] - 1 - rest / shape[3] % shape[2]) * s + deep / old[3] % s;
    return y < old[1] && x < old[2] ? ((rest % shape[3] * old[1] + y) * old[2] + x) * old[3] + deep % old[3] : -1;
  };
  const auto channel = [=](int64_t deep) { return deep % old[3]; };
  Values inputs = n.inputs;
  inputs[1] = b.transpose(rearranged(b, weights, shape, {element, 3, 0, channel}), last.inverse());
  if (inputs.size() > 2) {
    Ints channels = axis_range(0, shape[0]);
    std::transform(channels.begin(), channels.end(), channels.begin(), channel);
    inputs[2] = taken_channels(b, inputs[2], channels);
  }

  Conv conv = pointwise_conv(op.channels_last);
  Slice crop = Slice::whole(n.output().shape());
  for (int i = 0; i < 2; ++i) {
    const Dim skipped = min(floor_div(op.window.before[i], s), shape[i + 1] - 1);
    conv.window.before[i] = shape[i + 1] - 1 - skipped;
    conv.window.after[i] = max(ceil_div(old[i + 1] - s - op.window.after[i], s), 0);
    crop.ranges[first_spatial_axis(op.channels_last) + i].start = op.window.before[i] - skipped * s;
  }
  const Value deep = b.add(conv, inputs, n.result_encoding());
  return b.add(crop, b.add(DepthToSpace{s, BlockOrder::dcr, op.channels_last}, deep));
}

// Many settings of a nearest resize pick the same cells as floor(i * old size / new size).
Outcome resize_from_corner(Builder& b, const Resize& op, const Node& n) {
  constexpr int64_t kLongest = 1 << 16;
  const Resize plain{.sizes = op.sizes,
                     .coordinates = Coordinates::asymmetric,
                     .rounding = Rounding::floor,
                     .channels_last = op.channels_last};
  const bool is_plain = op.coordinates == plain.coordinates && op.rounding == plain.rounding && op.scales.empty();
  const Shape old_sizes = spatial_part(n.input(0).shape(), op.channels_last);
  if (op.sampling != Sampling::nearest || is_plain || !is_known(old_sizes) || !is_known(op.sizes))
    return Outcome::no_match();
  for (int i = 0; i < std::ssize(op.sizes); ++i) {
    const int64_t from = old_sizes[i].value();
    const int64_t to = op.sizes[i].value();
    if (std::max(from, to) > kLongest || op.taps(i, from, to).indices != plain.taps(i, from, to).indices)
      return Outcome::no_match();
  }
  return b.add(plain, n.inputs, n.result_encoding());
}

// How often each cell is repeated along each axis, if that is all that the resize does.
std::optional<Ints> repeats_of(const Resize& op, Value x) {
  constexpr int64_t kLongest = 1 << 16;
  const Shape old_sizes = spatial_part(x.shape(), op.channels_last);
  if (!is_known(old_sizes) || !is_known(op.sizes)) return std::nullopt;
  Ints repeats;
  for (int i = 0; i < std::ssize(old_sizes); ++i) {
    const int64_t from = old_sizes[i].value();
    const int64_t to = op.sizes[i].value();
    if (from == 0 || to == 0 || to > kLongest || to % from != 0) return std::nullopt;
    repeats.push_back(to / from);
    const Taps taps = op.taps(i, from, to);
    for (int64_t tap = 0; tap < to * taps.width; ++tap) {
      if (taps.weights[tap] != 0 && taps.indices[tap] != tap / taps.width / repeats.back()) return std::nullopt;
    }
  }
  return repeats;
}

Outcome resize_as_broadcast(Builder& b, const Resize& op, const Node& n) {
  const Value x = n.input(0);
  if (product(spatial_part(x.shape(), op.channels_last)) != 1) return Outcome::no_match();
  return b.add(Broadcast{n.output().shape()}, b.convert(x, n.output().encoding()));
}

// The smallest factor above 1, or the number itself if it has no small factor.
int64_t smallest_factor(int64_t number) {
  constexpr int64_t kLargest = 4096;
  for (int64_t factor = 2; factor <= kLargest && factor * factor <= number; ++factor) {
    if (number % factor == 0) return factor;
  }
  return number;
}

// Splits a resize into two by smaller factors: repeating cells twice, and twice again, repeats them four times. Linear
// sampling can be split too if the finer grid contains the coarser one's points, since interpolating between points on
// a line gives the same line.
Outcome resize_in_steps(Builder& b, const Resize& op, const Node& n) {
  const Value x = n.input(0);
  const Shape old_sizes = spatial_part(x.shape(), op.channels_last);
  Resize step = op;
  int64_t ends = 0;  // the cells beyond the last whole interval
  if (repeats_of(op, x)) {
    step = {op.sizes, {}, Sampling::nearest, Coordinates::asymmetric, Rounding::floor};
    step.channels_last = op.channels_last;
  } else if (op.sampling != Sampling::linear || !op.scales.empty() || !is_known(old_sizes) || !is_known(op.sizes)) {
    return Outcome::no_match();
  } else if (op.coordinates == Coordinates::align_corners) {
    ends = 1;
  } else if (op.coordinates != Coordinates::asymmetric) {
    return Outcome::no_match();
  }
  Resize first = step;
  for (size_t i = 0; i < old_sizes.size(); ++i) {
    const int64_t from = old_sizes[i].value() - ends;
    const int64_t to = op.sizes[i].value() - ends;
    if (from < 1 || to < from || to % from != 0) return Outcome::no_match();
    first.sizes[i] = from * smallest_factor(to / from) + ends;
  }
  if (first.sizes == op.sizes) return Outcome::no_match();
  return b.add(step, b.add(first, x), n.result_encoding());
}

// Repeats cells along an axis by concatenating copies along the next axis, and reshaping.
Outcome resize_as_copies(Builder& b, const Resize& op, const Node& n) {
  constexpr int64_t kMostCopies = 32;
  const std::optional<Ints> repeats = repeats_of(op, n.input(0));
  if (!repeats) return Outcome::no_match();
  Value x = b.convert(n.input(0), n.output().encoding());
  for (int i = static_cast<int>(repeats->size()) - 1; i >= 0; --i) {
    const int64_t copies = (*repeats)[i];
    if (copies > kMostCopies) return refuse("there are {} copies, more than {}", copies, kMostCopies);
    const int axis = first_spatial_axis(op.channels_last) + i;
    Shape shape = x.shape();
    shape[axis] = shape[axis] * copies;
    if (axis == x.rank() - 1) x = b.unsqueeze(x, {-1});
    x = b.reshape(b.concat(Values(copies, x), axis + 1), shape);
  }
  return x;
}

Outcome resize_as_transposed_conv(Builder& b, const Resize& op, const Node& n) {
  const Value x = n.input(0);
  const std::optional<Ints> repeats = repeats_of(op, x);
  if (!repeats || !can_be_convolved(x)) return Outcome::no_match();
  const int64_t channels = channel_count(x.shape(), op.channels_last).value();
  ConvTranspose spread{Window::unit(x.rank() - 2), channels, op.channels_last};
  spread.window.strides = *repeats;
  const Ints shape = to_ints(spatial_shape(channels, 1, to_shape(*repeats), op.channels_last));
  expect_modest_weights(shape);
  return b.add(spread, {x, weights_for(b, x, Tensor::full(DType::float32, shape, 1))}, n.result_encoding());
}

}  // namespace

Rewrites upsampling_rewrites() {
  return {
      rewrite<ConvTranspose, transposed_conv_as_depth_to_space>("transposed-conv-as-depth-to-space",
                                                                Fidelity::up_to_rounding),
      rewrite<Resize, resize_from_corner>("resize-from-corner", Fidelity::bit_exact),
      rewrite<Resize, resize_as_broadcast>("resize-as-broadcast", Fidelity::up_to_rounding),
      rewrite<Resize, resize_in_steps>("resize-in-steps", Fidelity::up_to_rounding),
      rewrite<Resize, resize_as_copies>("resize-as-copies", Fidelity::up_to_rounding),
      rewrite<Resize, resize_as_transposed_conv>("resize-as-transposed-conv", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit
