#include "passes/layout/axes.h"

#include <algorithm>
#include <array>
#include <utility>

namespace opfit {
namespace {

Ints larger_axes(const Shape& shape) {
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

bool differ_only_in_unit_axes(const Shape& from, const Shape& to) {
  if (from.size() != to.size()) return false;
  const auto is_larger = [](Dim size) { return size != 1; };
  for (auto a = from.begin(), b = to.begin();; ++a, ++b) {
    a = std::find_if(a, from.end(), is_larger);
    b = std::find_if(b, to.end(), is_larger);
    if (a == from.end() || b == to.end()) return a == from.end() && b == to.end();
    if (*a != *b) return false;
  }
}

// The permutation from one shape to the other, if they differ only in where their axes of size 1 are. Those axes keep
// their relative order, which gives the usual permutations between layouts.
std::optional<Perm> moving_unit_axes(const Shape& from, const Shape& to) {
  if (!differ_only_in_unit_axes(from, to)) return std::nullopt;
  Ints axes(to.size());
  std::array<size_t, 2> next{};  // the next old axis of each kind
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool is_unit = to[axis] == 1;
    size_t& old_axis = next[is_unit ? 1 : 0];
    while ((from[old_axis] == 1) != is_unit) ++old_axis;
    axes[axis] = static_cast<int64_t>(old_axis++);
  }
  return Perm(std::move(axes));
}

// Completes `order`, which lacks the axes of size 1, to a permutation. A leading axis of size 1 is a batch and stays
// first. Any other moves with the next larger axis or, if there is none, with the previous one.
Perm with_unit_axes(const Shape& shape, const Ints& order) {
  const int64_t rank = std::ssize(shape);
  if (std::ranges::is_sorted(order)) return Perm::identity(static_cast<int>(rank));
  const int64_t last = std::ranges::max(order);
  Ints axes = shape[0] == 1 ? Ints{0} : Ints{};
  for (const int64_t axis : order) {
    int64_t first = axis;
    while (first > 1 && shape[first - 1] == 1) --first;
    for (int64_t i = first; i < (axis == last ? rank : axis + 1); ++i) axes.push_back(i);
  }
  return Perm(axes);
}

template <class Visit>
void visit_spatial(const Op& op, const Visit& visit) {
  if (const auto* conv = op.as<Conv>()) visit(*conv);
  if (const auto* conv = op.as<ConvTranspose>()) visit(*conv);
  if (const auto* pool = op.as<Pool>()) visit(*pool);
  if (const auto* resize = op.as<Resize>()) visit(*resize);
  if (const auto* lrn = op.as<Lrn>()) visit(*lrn);
  if (const auto* blocks = op.as<DepthToSpace>()) visit(*blocks);
  if (const auto* blocks = op.as<SpaceToDepth>()) visit(*blocks);
}

}  // namespace

Ints order_of_elements(const Shape& shape, const Perm& perm) {
  Ints order = perm.axes();
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return order;
}

bool moves_elements(const Shape& shape, const Perm& perm) {
  int64_t previous = -1;
  for (const int64_t axis : perm.axes()) {
    if (shape[axis] != 1 && std::exchange(previous, axis) > axis) return true;
  }
  return false;
}

bool is_transposition(const Node& node) {
  const auto* reshape = node.as<Reshape>();
  return reshape ? differ_only_in_unit_axes(node.input(0).shape(), reshape->shape) : node.as<Transpose>() != nullptr;
}

std::optional<Perm> transposition(const Node& node) {
  if (const auto* op = node.as<Transpose>()) return op->perm;
  if (const auto* op = node.as<Reshape>()) return moving_unit_axes(node.input(0).shape(), op->shape);
  return std::nullopt;
}

Value root_of(Value x) {
  while (x.producer() && is_transposition(*x.producer())) x = x.producer()->input(0);
  return x;
}

Value transposed(Builder& b, Value x, const Perm& perm) {
  require(perm.rank() == x.rank(), "the order {} does not suit rank {}", perm, x.rank());
  Perm whole = perm;
  while (const Node* producer = x.producer()) {
    const std::optional<Perm> earlier = transposition(*producer);
    if (!earlier) break;
    whole = earlier->then(whole);
    x = producer->input(0);
  }
  if (whole.is_identity()) return x;
  return moves_elements(x.shape(), whole) ? b.transpose(x, whole) : b.reshape(x, whole.apply(x.shape()));
}

std::vector<AxisGroup> axis_groups(const Shape& from, const Shape& to) {
  const Ints old_axes = larger_axes(from);
  const Ints new_axes = larger_axes(to);
  Shape new_products;
  for (const int64_t axis : new_axes)
    new_products.push_back(to[axis] * (new_products.empty() ? 1 : new_products.back()));

  // A group ends wherever the sizes so far multiply to the same on both sides, and the last takes what is left.
  std::vector<AxisGroup> groups;
  auto old_start = old_axes.begin();
  int64_t new_start = 0;
  Dim so_far = 1;
  for (auto axis = old_axes.begin(); axis != old_axes.end(); ++axis) {
    so_far = so_far * from[*axis];
    int64_t new_end = std::ssize(new_axes);
    if (axis + 1 != old_axes.end()) {
      new_end = std::find(new_products.begin() + new_start, new_products.end(), so_far) - new_products.begin() + 1;
      if (so_far == 0 || new_end >= std::ssize(new_axes)) continue;
    }
    groups.push_back({Ints(old_start, axis + 1), Ints(new_axes.begin() + new_start, new_axes.begin() + new_end)});
    old_start = axis + 1;
    new_start = new_end;
  }
  return groups;
}

std::optional<Perm> carried_across(const Shape& from, const Shape& to, const Perm& perm) {
  const std::vector<AxisGroup> groups = axis_groups(from, to);
  const Ints old_order = order_of_elements(from, perm);
  Ints new_order;
  for (auto at = old_order.begin(); at != old_order.end();) {
    const auto group = std::ranges::find(groups, *at, [](const AxisGroup& each) { return each.from[0]; });
    if (group == groups.end()) return std::nullopt;
    const auto ends = std::mismatch(group->from.begin(), group->from.end(), at, old_order.end());
    if (ends.first != group->from.end()) return std::nullopt;
    new_order.insert(new_order.end(), group->to.begin(), group->to.end());
    at = ends.second;
  }
  return with_unit_axes(to, new_order);
}

std::optional<bool> has_channels_last(const Op& op) {
  std::optional<bool> result;
  visit_spatial(op, [&](const auto& spatial) { result = spatial.channels_last; });
  return result;
}

Op with_layout(const Op& op, bool channels_last) {
  Op result = op;
  visit_spatial(op, [&](auto spatial) {
    spatial.channels_last = channels_last;
    result = spatial;
  });
  return result;
}

}  // namespace opfit
