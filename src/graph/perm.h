#pragma once

#include "support/text.h"

namespace opfit {

// A permutation of axes. Axis i of a transposed tensor is axis p[i] of the original.
class Perm {
 public:
  Perm() = default;
  explicit Perm(Ints axes);  // refuses what is not a permutation
  Perm(std::initializer_list<int64_t> axes) : Perm(Ints(axes)) {}

  static Perm identity(int rank);
  static Perm to_channels_last(int rank);   // NCHW to NHWC
  static Perm to_channels_first(int rank);  // NHWC to NCHW
  static Perm moving(int rank, int from, int to);
  static Perm swapping(int rank, int a, int b);

  int rank() const { return static_cast<int>(axes_.size()); }
  const Ints& axes() const { return axes_; }
  int operator[](int position) const { return static_cast<int>(axes_[position]); }
  bool is_identity() const;

  Perm inverse() const;
  Perm then(const Perm& next) const;          // one transpose that does this one and then `next`
  int position_of(int64_t axis) const;        // where an axis of the original ends up
  Ints positions_of(const Ints& axes) const;  // the same for several, sorted

  // Reorders a list that has one entry for each axis.
  template <class T>
  std::vector<T> apply(const std::vector<T>& items) const {
    std::vector<T> result;
    result.reserve(axes_.size());
    for (const int64_t axis : axes_) result.push_back(items.at(axis));
    return result;
  }

  bool operator==(const Perm&) const = default;

 private:
  Ints axes_;
};

std::string to_string(const Perm& perm);

// Resolves a negative axis, which counts from the end; refuses an axis that is out of range.
int resolve_axis(int64_t axis, int rank);
Ints resolve_axes(const Ints& axes, int rank);  // in the order given
Ints sorted_axes(const Ints& axes, int rank);   // resolved, without duplicates
Ints axis_range(int64_t first, int64_t end);    // first, first + 1, ..., end - 1

}  // namespace opfit
