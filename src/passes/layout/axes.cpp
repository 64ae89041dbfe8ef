#include "passes/layout/axes.h"

#include <algorithm>

namespace opfit {
namespace {

Ints axes_where(const Shape& shape, bool unit) {
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if ((shape[axis] == 1) == unit) axes.push_back(axis);
  }
  return axes;
}

// The permutation from one shape to the other, if they differ only in where their axes of size 1 are. Those axes keep
// their relative order, which gives the usual permutations between layouts.
std::optional<Perm> moving_unit_axes(const Shape& from, const Shape& to) {
  if (from.size() != to.size()) return std::nullopt;
  Ints axes(to.size());
  for (const bool unit : {false, true}) {
    const Ints old_axes = axes_where(from, unit);
    const Ints new_axes = axes_where(to, unit);
    if (old_axes.size() != new_axes.size()) return std::nullopt;
    for (size_t i = 0; i < new_axes.size(); ++i) {
      if (from[old_axes[i]] != to[new_axes[i]]) return std::nullopt;
      axes[new_axes[i]] = old_axes[i];
    }
  }
  return Perm(axes);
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
  return !std::ranges::is_sorted(order_of_elements(shape, perm));
}

std::optional<Perm> transposition(const Node& node) {
  if (const auto* op = node.as<Transpose>()) return op->perm;
  if (const auto* op = node.as<Reshape>()) return moving_unit_axes(node.input(0).shape(), op->shape);
  return std::nullopt;
}

View view_of(Value x) {
  View view{x, Perm::identity(x.rank())};
  while (const Node* producer = view.root.producer()) {
    const std::optional<Perm> perm = transposition(*producer);
    if (!perm) break;
    view = {producer->input(0), perm->then(view.perm)};
  }
  return view;
}

Value transposed(Builder& b, Value x, const Perm& perm) {
  const View view = view_of(x);
  const Perm whole = view.perm.then(perm);
  if (moves_elements(view.root.shape(), whole)) return b.transpose(view.root, whole);
  return b.reshape(view.root, whole.apply(view.root.shape()));
}

std::vector<AxisGroup> axis_groups(const Shape& from, const Shape& to) {
  const Ints old_axes = axes_where(from, false);
  const Ints new_axes = axes_where(to, false);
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
