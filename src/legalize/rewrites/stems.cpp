#include <algorithm>

#include "legalize/rewrites/weights.h"

// Rewrites for strided slices, and for the stems of detectors, which move an image's blocks of pixels into channels.
namespace opfit {
namespace {

constexpr int64_t kMostOneHotWeights = int64_t{1} << 22;

struct Cell {
  int64_t row, column, channel;
};

// Channel i of `deep` holds cell i of each block of `image`. Both have the same layout.
struct Blocks {
  Value image;
  Value deep;
  bool channels_last;
  int64_t block;
  std::vector<Cell> cells;

  int64_t channels() const { return std::ssize(cells) / (block * block); }
  int64_t place_of(const Cell& cell) const { return (cell.row * block + cell.column) * channels() + cell.channel; }
};

Blocks blocks_of(const SpaceToDepth& op, const Node& n) {
  const Dim channels = channel_count(n.input(0).shape(), op.channels_last);
  require(channels.is_known() && channels.value() > 0, "the number of channels is not fixed");
  const int64_t area = op.block * op.block;
  require(area <= kMostOneHotWeights / channels.value(), "the blocks are too large");
  Blocks blocks{n.input(0), n.output(), op.channels_last, op.block};
  for (int64_t i = 0; i < area * channels.value(); ++i) {
    const bool is_dcr = op.order == BlockOrder::dcr;
    const int64_t pixel = is_dcr ? i / channels.value() : i % area;
    blocks.cells.push_back({pixel / op.block, pixel % op.block, is_dcr ? i % channels.value() : i / area});
  }
  return blocks;
}

// The input of a chain of Slices, and the ranges that the whole chain takes from it.
std::pair<Value, std::vector<Range>> traced(Value x) {
  std::vector<Range> ranges = Slice::whole(x.shape()).ranges;
  for (; const auto* slice = x.made_by<Slice>(); x = x.producer()->input(0)) {
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      const Range& outer = slice->ranges[axis];
      ranges[axis] = {outer.start + ranges[axis].start * outer.step, ranges[axis].count,
                      ranges[axis].step * outer.step};
    }
  }
  return {x, ranges};
}

// YOLO's Focus layer concatenates, along the channels, one slice for each pixel of a block, in any order.
std::optional<Blocks> focus_at(const Node& concat) {
  const int axis = concat.as<Concat>()->axis;
  if (concat.output().rank() != 4 || (axis != 1 && axis != 3)) return std::nullopt;
  const int rows = first_spatial_axis(axis == 3);
  const auto [image, first] = traced(concat.input(0));
  Blocks blocks{image, concat.output(), axis == 3, first[rows].step};
  const int64_t parts = std::ssize(concat.inputs);
  if (blocks.block < 2 || blocks.block > parts || parts != blocks.block * blocks.block) return std::nullopt;
  if (!image.dim(axis).is_known() || image.dim(axis).value() > kMostOneHotWeights / parts) return std::nullopt;

  std::vector<bool> is_taken(parts);
  for (const Value part : concat.inputs) {
    const auto [source, ranges] = traced(part);
    if (source != image || !ranges[0].covers(image.dim(0)) || !ranges[axis].covers(image.dim(axis)))
      return std::nullopt;
    for (const int side : {rows, rows + 1}) {
      const Range& range = ranges[side];
      if (range.step != blocks.block || range.count * range.step != image.dim(side)) return std::nullopt;
      if (!range.start.is_known() || range.start.value() >= blocks.block) return std::nullopt;
    }
    const int64_t row = ranges[rows].start.value();
    const int64_t column = ranges[rows + 1].start.value();
    if (is_taken[row * blocks.block + column]) return std::nullopt;
    is_taken[row * blocks.block + column] = true;
    for (int64_t channel = 0; channel < image.dim(axis).value(); ++channel) {
      blocks.cells.push_back({row, column, channel});
    }
  }
  return blocks.cells.empty() ? std::nullopt : std::optional(blocks);
}

std::optional<Blocks> focus_after(const Node& slice) {
  for (const Node* user : slice.output().users()) {
    std::optional<Blocks> found = user->as<Concat>()  ? focus_at(*user)
                                  : user->as<Slice>() ? focus_after(*user)
                                                      : std::nullopt;
    if (found) return found;
  }
  return std::nullopt;
}

// The one convolution that reads the blocks, perhaps through Transposes and padding with zeros.
struct Reader {
  Node* node;
  Conv op;    // with that padding in its window
  Perm perm;  // from the layout of the blocks to its own
};

Reader reader_of(const Blocks& blocks) {
  Perm perm = Perm::identity(4);
  Shape before(4, 0);
  Shape after(4, 0);
  Value x = blocks.deep;
  for (; x.only_user() && !x.only_user()->as<Conv>(); x = x.only_user()->output()) {
    const auto* pad = x.only_user()->as<Pad>();
    if (const auto* transpose = x.only_user()->as<Transpose>()) {
      perm = perm.then(transpose->perm);
      before = transpose->perm.apply(before);
      after = transpose->perm.apply(after);
      continue;
    }
    require(pad && pad->mode == PadMode::constant && pad->value == 0, "no convolution follows");
    for (int axis = 0; axis < 4; ++axis) {
      before[axis] = before[axis] + pad->before[axis];
      after[axis] = after[axis] + pad->after[axis];
    }
  }
  Node* node = x.only_user();
  require(node && std::count(node->inputs.begin(), node->inputs.end(), x) == 1 && node->input(0) == x,
          "one convolution must be all that reads the result");
  Conv op = *node->as<Conv>();
  const Perm expected = blocks.channels_last == op.channels_last ? Perm::identity(4)
                        : op.channels_last                       ? Perm::to_channels_last(4)
                                                                 : Perm::to_channels_first(4);
  require(perm == expected, "the convolution that follows has other axes");
  for (const int axis : {0, channel_axis(4, op.channels_last)}) {
    require(before[axis] == 0 && after[axis] == 0, "more than the height and width are padded");
  }
  require(op.groups == 1 && node->input(1).type().is_static(), "the convolution that follows is grouped or dynamic");
  for (int side = 0; side < 2; ++side) {
    op.window.before[side] = op.window.before[side] + before[first_spatial_axis(op.channels_last) + side];
    op.window.after[side] = op.window.after[side] + after[first_spatial_axis(op.channels_last) + side];
  }
  return {node, op, perm};
}

// The reader's weights as [O, H, W, row * column * channel].
Value sorted_weights(Builder& b, const Blocks& blocks, const Reader& reader) {
  const Value given = reader.node->input(1);
  const Value weights = reader.op.channels_last ? given : b.transpose(given, Perm::to_channels_last(4));
  const int64_t channels = blocks.channels();
  Values runs(blocks.cells.size());
  for (int64_t i = 0, length = 0; i < std::ssize(runs); i += length) {
    const int64_t place = blocks.place_of(blocks.cells[i]);
    const bool is_whole_pixel = channels > 1 && i + 1 < std::ssize(runs) && blocks.cells[i + 1].channel == 1 &&
                                blocks.place_of(blocks.cells[i + 1]) == place + 1;
    length = is_whole_pixel ? channels : 1;
    runs[place] = b.slice(weights, 3, i, length);
  }
  std::erase(runs, Value());
  return b.concat(runs, 3);
}

Outcome instead_of_reader(Builder& b, const Reader& reader, Value x, Value weights_last) {
  Values inputs = reader.node->inputs;
  inputs[0] = x;
  inputs[1] = reader.op.channels_last ? weights_last : b.transpose(weights_last, Perm::to_channels_first(4));
  return Outcome::instead_of(*reader.node, {b.add(reader.op, inputs, reader.node->result_encoding())});
}

// A k x k window over blocks of b x b pixels is a kb x kb window over the pixels, with the same weights in another
// order. So a quantized result is the same to the bit.
Outcome into_conv(Builder& b, const Blocks& blocks) {
  Reader reader = reader_of(blocks);
  Window& window = reader.op.window;
  if (window.dilations != Ints{1, 1}) return refuse("the convolution that follows is dilated");
  const int64_t block = blocks.block;
  for (int side = 0; side < 2; ++side) {
    window.strides[side] *= block;
    window.before[side] = window.before[side] * block;
    window.after[side] = window.after[side] * block;
  }
  const Value sorted = sorted_weights(b, blocks, reader);
  const Shape& s = sorted.shape();
  const Value by_row = b.reshape(sorted, {s[0], s[1], s[2], block, block * blocks.channels()});
  const Value weights =
      b.reshape(b.transpose(by_row, {0, 1, 3, 2, 4}), {s[0], s[1] * block, s[2] * block, blocks.channels()});
  return instead_of_reader(b, reader, b.transpose(blocks.image, reader.perm), weights);
}

// The slices differ from a SpaceToDepth only in the order of the channels, which the next layer's weights can be
// reordered to match.
Outcome as_space_to_depth(Builder& b, const Blocks& blocks) {
  const SpaceToDepth op{.block = blocks.block, .channels_last = blocks.channels_last};
  const auto by_place = [&](const Cell& first, const Cell& second) {
    return blocks.place_of(first) < blocks.place_of(second);
  };
  const Value deep = b.add(op, blocks.image);
  if (std::is_sorted(blocks.cells.begin(), blocks.cells.end(), by_place)) {
    return Outcome::instead_of(*blocks.deep.producer(), {deep});
  }
  const Reader reader = reader_of(blocks);
  return instead_of_reader(b, reader, b.transpose(deep, reader.perm), sorted_weights(b, blocks, reader));
}

// A convolution that only selects values. Its weights are 0 or 1 with a scale of 1, and its result has the scale of
// `x`, so values pass through unrounded.
Value picked(Builder& b, const Conv& op, Value x, const Tensor& weights_last) {
  require(can_be_convolved(x), "a convolution cannot carry {}", x.type());
  Tensor weights = op.channels_last ? weights_last : weights_last.transposed(Perm::to_channels_first(4));
  const Encoding stored{x.dtype() == DType::uint8 ? DType::uint8 : DType::int8, Quantization::per_tensor(1, 0)};
  weights = weights.converted(x.is_quantized() ? stored : x.encoding());
  return b.add(op, {x, b.constant(weights)}, x.is_quantized() ? x.encoding() : Encoding{});
}

// Each new channel is one cell of a window that moves a block at a time.
Outcome as_one_hot_conv(Builder& b, const Blocks& blocks) {
  const int64_t depth = std::ssize(blocks.cells);
  if (depth > kMostOneHotWeights / depth) return refuse("{} channels would need too many weights", depth);
  expect_finite(blocks.image);
  Tensor weights = Tensor::zeros(DType::float32, {depth, blocks.block, blocks.block, blocks.channels()});
  for (int64_t i = 0; i < depth; ++i) weights.writable<float>()[i * depth + blocks.place_of(blocks.cells[i])] = 1;
  Conv op{.window = Window::unit(2), .channels_last = blocks.channels_last};
  op.window.strides = {blocks.block, blocks.block};
  return Outcome::instead_of(*blocks.deep.producer(), {picked(b, op, blocks.image, weights)});
}

template <Outcome (*Apply)(Builder&, const Blocks&)>
Outcome on_focus(Builder& b, const Slice&, const Node& n) {
  const std::optional<Blocks> blocks = focus_after(n);
  return blocks ? Apply(b, *blocks) : Outcome::no_match();
}

template <Outcome (*Apply)(Builder&, const Blocks&)>
Outcome on_space_to_depth(Builder& b, const SpaceToDepth& op, const Node& n) {
  return Apply(b, blocks_of(op, n));
}

// Taking every k-th row or column is a 1 x 1 depthwise convolution of ones with stride k.
Outcome strided_slice_as_conv(Builder& b, const Slice& op, const Node& n) {
  const auto is_strided = [](const Range& range) { return range.step != 1; };
  if (std::none_of(op.ranges.begin(), op.ranges.end(), is_strided)) return Outcome::no_match();
  if (op.ranges.size() > 4) return refuse("the input has rank {}, and a convolution takes 4", op.ranges.size());
  std::vector<Range> ranges = op.ranges;
  ranges.insert(ranges.begin(), 4 - ranges.size(), Range::whole(1));
  const Perm perm = is_strided(ranges[3]) ? Perm::to_channels_last(4) : Perm::identity(4);
  ranges = perm.apply(ranges);
  if (is_strided(ranges[0]) || is_strided(ranges[3]) || ranges[1].step < 1 || ranges[2].step < 1) {
    return refuse("the slice must step forwards, along the height and width of an image");
  }
  const Dim channels = ranges[3].count;
  if (!channels.is_known() || channels.value() > kMostOneHotWeights) return refuse("the depth is not fixed");
  if (n.output().type().count() == 0) return refuse("the slice is empty");

  Conv pick{.window = Window::unit(2), .groups = channels.value(), .channels_last = true};
  const Value image = b.transpose(b.with_rank(n.input(0), 4), perm);
  for (const int axis : {1, 2}) {
    Range& range = ranges[axis];
    pick.window.strides[axis - 1] = range.step;
    const bool is_all = range == Range::resolve(std::nullopt, std::nullopt, range.step, image.dim(axis));
    range = is_all ? Range::whole(image.dim(axis)) : Range{range.start, (range.count - 1) * range.step + 1};
  }
  const Tensor ones = Tensor::full(DType::float32, {channels.value(), 1, 1, 1}, 1);
  const Value result = picked(b, pick, b.add(Slice{ranges}, image), ones);
  return b.reshape(b.transpose(result, perm.inverse()), n.output().shape());
}

}  // namespace

Rewrites stem_rewrites() {
  return {
      rewrite<Slice, on_focus<into_conv>>("focus-into-conv", Fidelity::up_to_rounding),
      rewrite<Slice, on_focus<as_one_hot_conv>>("focus-as-conv", Fidelity::up_to_rounding),
      rewrite<Slice, on_focus<as_space_to_depth>>("focus-as-space-to-depth", Fidelity::up_to_rounding),
      rewrite<Slice, strided_slice_as_conv>("strided-slice-as-conv", Fidelity::up_to_rounding),
      rewrite<SpaceToDepth, on_space_to_depth<into_conv>>("space-to-depth-into-conv", Fidelity::up_to_rounding),
      rewrite<SpaceToDepth, on_space_to_depth<as_one_hot_conv>>("space-to-depth-as-conv", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit
