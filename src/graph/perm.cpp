#include "graph/perm.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace opfit {

Perm::Perm(Ints axes) : axes_(std::move(axes)) {
  constexpr int kMostAxes = 1024;  // far above any rank; it bounds the time that a damaged file can take here
  const auto is_once = [&](int64_t axis) { return axis >= 0 && axis < rank() && std::ranges::count(axes_, axis) == 1; };
  require(rank() <= kMostAxes && std::ranges::all_of(axes_, is_once), "{} is not an order of axes", axes_);
}

Perm Perm::identity(int rank) {
  Perm result;
  result.axes_ = axis_range(0, rank);
  return result;
}

Perm Perm::to_channels_last(int rank) { return moving(rank, 1, rank - 1); }

Perm Perm::to_channels_first(int rank) { return moving(rank, rank - 1, 1); }

Perm Perm::moving(int rank, int from, int to) {
  from = resolve_axis(from, rank);
  Ints axes = axis_range(0, rank);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + resolve_axis(to, rank), from);
  return Perm(std::move(axes));
}

Perm Perm::swapping(int rank, int a, int b) {
  Ints axes = axis_range(0, rank);
  std::swap(axes[resolve_axis(a, rank)], axes[resolve_axis(b, rank)]);
  return Perm(std::move(axes));
}

bool Perm::is_identity() const { return std::is_sorted(axes_.begin(), axes_.end()); }

Perm Perm::inverse() const {
  Perm result = *this;
  for (int position = 0; position < rank(); ++position) result.axes_[axes_[position]] = position;
  return result;
}

Perm Perm::then(const Perm& next) const {
  require(next.rank() == rank(), "the orders {} and {} differ in rank", *this, next);
  Perm result;
  result.axes_ = next.apply(axes_);
  return result;
}

int Perm::position_of(int64_t axis) const {
  const auto found = std::find(axes_.begin(), axes_.end(), axis);
  require(found != axes_.end(), "axis {} is not in {}", axis, axes_);
  return static_cast<int>(found - axes_.begin());
}

Ints Perm::positions_of(const Ints& axes) const {
  Ints positions;
  for (const int64_t axis : axes) positions.push_back(position_of(axis));
  std::sort(positions.begin(), positions.end());
  return positions;
}

std::string to_string(const Perm& perm) { return to_string(perm.axes()); }

int resolve_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints resolve_axes(const Ints& axes, int rank) {
  Ints resolved;
  for (const int64_t axis : axes) resolved.push_back(resolve_axis(axis, rank));
  return resolved;
}

Ints sorted_axes(const Ints& axes, int rank) {
  Ints sorted = resolve_axes(axes, rank);
  std::sort(sorted.begin(), sorted.end());
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return sorted;
}

Ints axis_range(int64_t first, int64_t end) {
  Ints axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace opfit
