#include "formats/common/masked_slice.h"

#include <bit>

#include "support/lists.h"

namespace opfit {

Value masked_slice(Builder& b, Value x, const MaskedSlice& items) {
  const Ints& steps = items.steps;
  require(steps.size() < 32, "it has {} strides", steps.size());
  const auto used_bits = [&](int64_t mask) { return static_cast<uint32_t>(mask) & ((1U << steps.size()) - 1); };
  const uint32_t ellipsis = used_bits(items.ellipsis);
  const uint32_t new_axes = used_bits(items.new_axes) & ~ellipsis;
  require(std::popcount(ellipsis) <= 1, "it has more than one ellipsis");

  Slice op;
  Shape shape;
  const auto keep_whole = [&](int64_t end) {
    while (std::ssize(op.ranges) < end) {
      shape.push_back(checked_at(x.shape(), op.ranges.size(), "its input's shape"));
      op.ranges.push_back(Range::whole(shape.back()));
    }
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto is_in = [&](int64_t mask) { return (used_bits(mask) >> i & 1U) != 0; };
    if (is_in(ellipsis)) {
      keep_whole(x.rank() - static_cast<int64_t>(steps.size() - i - 1) + std::popcount(new_axes >> i));
    } else if (is_in(new_axes)) {
      shape.push_back(1);
    } else {
      const Dim size = checked_at(x.shape(), op.ranges.size(), "its input's shape");
      const std::optional<Dim> begin =
          is_in(items.open_begins) ? std::nullopt : std::optional(checked_at(items.begins, i, "its begins"));
      if (is_in(items.dropped_axes)) {
        const Dim index = begin.value_or(steps[i] > 0 ? 0 : -1);
        op.ranges.push_back({index + max(min(-index, 1), 0) * size, 1});
        continue;
      }
      const Dim end = checked_at(items.ends, i, "its ends");
      op.ranges.push_back(
          Range::resolve(begin, is_in(items.open_ends) ? std::nullopt : std::optional(end), steps[i], size));
      shape.push_back(op.ranges.back().count);
    }
  }
  keep_whole(x.rank());
  return b.reshape(b.add(op, x), shape);
}

}  // namespace opfit
