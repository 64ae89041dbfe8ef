#pragma once

#include "passes/layout/propagation.h"

namespace opfit {

// Connected nodes that could all follow one permutation, each with the turn that this means for it.
class Region {
 public:
  struct Member {
    Node* node;
    Propagation propagation;
  };
  using Admit = std::function<bool(const Node& node, const Propagation& propagation)>;

  // Spreads from a value, in both directions, up to Transposes and to nodes that cannot follow or are not admitted.
  Region(Value start, const Perm& perm, const Admit& admit);

  const std::vector<Member>& members() const { return members_; }
  int index_of(const Node* node) const;  // -1 for one outside

 private:
  std::vector<Member> members_;
  std::unordered_map<const Node*, int> indices_;
};

// The run-time values that a member reads or writes transposed, each as the root of its view.
Values roots_around(const Node& node);

// The members to turn so that the fewest Transposes are left, and then the smallest; none if nothing is gained.
// With `eager`, as many as can be turned at no loss.
std::vector<int> cheapest_propagation(const Region& region, bool eager);

}  // namespace opfit
