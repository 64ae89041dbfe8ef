#pragma once

#include "passes/layout/propagation.h"
#include "support/flat_map.h"

namespace opfit {

// A connected set of nodes through which one Transpose could propagate, each with its own Propagation.
class Region {
 public:
  struct Member {
    Node* node;
    Propagation propagation;
  };
  using Admit = std::function<bool(const Node& node, const Propagation& propagation)>;

  // Grows from `start` in both directions. Stops at Transposes, at nodes that block the permutation, and at nodes that
  // `admit` rejects.
  Region(Value start, const Perm& perm, const Admit& admit);

  const std::vector<Member>& members() const { return members_; }
  int index_of(const Node* node) const;  // -1 for one outside

 private:
  std::vector<Member> members_;
  FlatMap<const Node*, int> indices_;
};

// The run-time values that a member reads or writes transposed, each as its root.
Values roots_around(const Node& node);

// Chooses the members to permute so that the fewest Transposes are left, and among those the smallest. Returns none if
// nothing is gained. With `eager`, returns as many as can be permuted at no extra cost.
std::vector<int> cheapest_propagation(const Region& region, bool eager);

}  // namespace opfit
