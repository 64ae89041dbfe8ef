#include "support/rewriting.h"

namespace opfit::testing {
namespace {

constexpr int kCases = 60;

// An image, and the size of the blocks that it is cut into.
struct Stem {
  explicit Stem(Random& r)
      : block(r.between(2, 3)),
        channels(r.between(1, 3)),
        channels_last(r.chance()),
        image(real_type(r, to_ints(spatial_shape(r.between(1, 2), channels,
                                                 {block * r.between(3, 4), block * r.between(3, 4)}, channels_last)))) {
  }

  double tolerance() const { return image.is_quantized() ? 0 : 1e-5; }

  int64_t block;
  int64_t channels;
  bool channels_last;
  Type image;
};

Value every(Builder& b, Value x, int axis, int64_t start, int64_t step) {
  return b.slice(x, axis, Range::resolve(Dim(start), std::nullopt, step, x.dim(axis)));
}

Value focus(Builder& b, Value x, const Stem& stem, const Perm& order) {
  const int rows = stem.channels_last ? 1 : 2;
  Values parts;
  for (const int64_t pixel : order.axes()) {
    const Value some_rows = every(b, x, rows, pixel / stem.block, stem.block);
    parts.push_back(every(b, some_rows, rows + 1, pixel % stem.block, stem.block));
  }
  return b.concat(parts, stem.channels_last ? 3 : 1);
}

Value space_to_depth(Builder& b, Value x, const Stem& stem, Random& r) {
  return b.add(SpaceToDepth{stem.block, r.one_of({BlockOrder::dcr, BlockOrder::crd}), stem.channels_last}, x);
}

// In either layout, with its padding inside or before it, and with a scale for each channel if quantized.
Value convolved(Builder& b, Value deep, const Stem& stem, Random& r) {
  Conv op{.window = Window::unit(2), .channels_last = r.chance()};
  op.window.strides = r.sizes(2, 1, 2);
  op.window.before = to_shape(r.sizes(2, 0, 1));
  op.window.after = to_shape(r.sizes(2, 0, 1));
  if (r.chance()) {
    deep =
        b.pad(deep, spatial_shape(0, 0, {1, 0}, stem.channels_last), spatial_shape(0, 0, {1, 2}, stem.channels_last));
  }
  if (op.channels_last != stem.channels_last) {
    deep = b.transpose(deep, op.channels_last ? Perm::to_channels_last(4) : Perm::to_channels_first(4));
  }
  const Dim depth = stem.channels * stem.block * stem.block;
  Type weights{DType::float32, spatial_shape(2, depth, to_shape(r.sizes(2, 1, 3)), op.channels_last)};
  if (!stem.image.is_quantized()) {
    return b.add(op, {deep, b.constant(r.tensor(weights)), b.constant(r.floats({2}))});
  }
  weights = weights.with_encoding({DType::int8, Quantization::per_axis({0.002F, 0.001F}, {0, 0}, 0)});
  return b.add(op, {deep, b.constant(r.tensor(weights))}, r.quantized());
}

Graph focus_stem(const Stem& stem, Random& r, bool has_conv) {
  return graph_of({stem.image}, [&](Builder& b, const Values& in) {
    const Value deep = focus(b, in[0], stem, r.perm(static_cast<int>(stem.block * stem.block)));
    return Values{has_conv ? convolved(b, deep, stem, r) : deep};
  });
}

TEST(StemRewrites, FocusAndConvBecomeOneConv) {
  for_random_cases(kCases, [](Random& r) {
    const Stem stem(r);
    const Graph after = expect_same("focus-into-conv", focus_stem(stem, r, true), r, stem.tolerance());
    EXPECT_EQ(count_ops(after, "Slice") + count_ops(after, "Concat") + count_ops(after, "Pad"), 0);
    EXPECT_EQ(count_ops(after, "Conv"), 1);
  });
}

TEST(StemRewrites, FocusBecomesSpaceToDepth) {
  for_random_cases(kCases, [](Random& r) {
    const Stem stem(r);
    const Graph after = expect_same("focus-as-space-to-depth", focus_stem(stem, r, true), r, stem.tolerance());
    EXPECT_EQ(count_ops(after, "Slice"), 0);
    EXPECT_EQ(count_ops(after, "SpaceToDepth"), 1);
  });
}

TEST(StemRewrites, FocusAloneBecomesAOneHotConv) {
  for_random_cases(kCases, [](Random& r) {
    const Stem stem(r);
    EXPECT_EQ(expect_same("focus-as-conv", focus_stem(stem, r, false), r).size(), 1U);
  });
}

TEST(StemRewrites, SlicesThatRepeatAPixelAreNoFocus) {
  const Graph graph = graph_of({floats({1, 4, 4, 3})}, [](Builder& b, const Values& in) {
    Values parts;
    for (const int64_t pixel : {0, 1, 2, 2})
      parts.push_back(every(b, every(b, in[0], 1, pixel / 2, 2), 2, pixel % 2, 2));
    return Values{b.concat(parts, 3)};
  });
  EXPECT_THROW(must_apply("focus-as-conv", graph), Refusal);
}

TEST(StemRewrites, SpaceToDepthAndConvBecomeOneConv) {
  for_random_cases(kCases, [](Random& r) {
    const Stem stem(r);
    const Graph before = graph_of({stem.image}, [&](Builder& b, const Values& in) {
      return Values{convolved(b, space_to_depth(b, in[0], stem, r), stem, r)};
    });
    EXPECT_EQ(count_ops(expect_same("space-to-depth-into-conv", before, r, stem.tolerance()), "SpaceToDepth"), 0);
  });
}

TEST(StemRewrites, SpaceToDepthBecomesAOneHotConv) {
  for_random_cases(kCases, [](Random& r) {
    const Stem stem(r);
    const Graph before =
        graph_of({stem.image}, [&](Builder& b, const Values& in) { return Values{space_to_depth(b, in[0], stem, r)}; });
    EXPECT_EQ(count_ops(expect_same("space-to-depth-as-conv", before, r), "Conv"), 1);
  });
}

TEST(StemRewrites, StridedSliceBecomesADepthwiseConv) {
  for_random_cases(kCases * 3, [](Random& r) {
    const int rank = static_cast<int>(r.between(2, 4));
    const Type type = real_type(r, r.sizes(rank, 5, 8));
    const int first = std::max(0, rank - static_cast<int>(r.between(2, 3)));
    Slice op;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t step = axis == first ? r.between(2, 3) : axis == first + 1 ? r.between(1, 3) : 1;
      op.ranges.push_back(Range::resolve(Dim(r.between(0, 1)), Dim(r.between(5, 8)), step, type.dim(axis)));
    }
    const Graph after = expect_same("strided-slice-as-conv", single_op(op, {type}), r);
    for (const Node* node : after.nodes()) {
      if (!node->as<Slice>()) continue;
      for (const Range& range : node->as<Slice>()->ranges) EXPECT_EQ(range.step, 1);
    }
  });
}

}  // namespace
}  // namespace opfit::testing
